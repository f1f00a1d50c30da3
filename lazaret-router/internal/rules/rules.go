// Package rules puts a sandbox's address policy into the kernel, as routes and as an nftables table.
//
// The table decides. The routes are a second line: they lead every range that nobody may reach to the loopback
// interface instead of the link. Both outlive the router, so its death opens nothing.
package rules

import (
	"fmt"

	"lazaret/policy/egress"
)

// Config is what Install needs.
type Config struct {
	Policy    egress.Policy
	HasLink   bool // an interface leads out
	IPv6      bool
	DNSPort   uint16 // of the router's listeners
	ProxyPort uint16
	// Installed says that an earlier router put this very table in. It stays untouched, so it is never open.
	Installed bool
}

// Install needs CAP_NET_ADMIN. The table goes in before the link comes up. The Log is nil on a kernel without
// nfnetlink_log, where refusals by address go unreported.
func Install(c Config) (*Log, error) {
	log, err := openLog()
	if err != nil {
		log = nil
	}
	if !c.Installed {
		if err := installTable(c, log != nil); err != nil {
			return nil, fmt.Errorf("cannot install the nftables rules: %w", err)
		}
	}
	if err := installRoutes(c); err != nil {
		return nil, fmt.Errorf("cannot install the routes: %w", err)
	}
	return log, nil
}
