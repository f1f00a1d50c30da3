// Package egress decides where a sandbox may connect, by address and by name. It does no I/O.
package egress

import (
	"fmt"
	"net/netip"
	"slices"
)

// The values of a profile's egress key.
const (
	Default = "default" // default_allow, allow_egress and any name
	Listed  = "listed"  // allow_egress and allow_domains
	Ask     = "ask"     // as Listed, and the approver is asked about other names
	None    = "none"
)

// Modes lists the values of a profile's egress key.
func Modes() []string { return []string{Default, Listed, Ask, None} }

// Config is a sandbox's egress settings, and the addresses that the host had at its launch.
type Config struct {
	Mode         string         `json:"mode"`
	DefaultAllow []netip.Prefix `json:"default_allow"`
	DefaultDeny  []netip.Prefix `json:"default_deny"`
	Allow        []netip.Prefix `json:"allow_egress"`
	Domains      []string       `json:"domains"` // configured and remembered
	Host         []netip.Addr   `json:"host"`
	// AllowPorts holds the entries of allow_egress that name a port, and Allow the others.
	AllowPorts []netip.AddrPort `json:"allow_ports,omitempty"`
	// Keyed holds the domains of secrets. One with a method opens its name only to requests with that secret.
	Keyed []string `json:"keyed,omitempty"`
	// OnLink holds the networks that the host reaches without a gateway.
	OnLink []netip.Prefix `json:"on_link,omitempty"`
}

// Policy is a Config made ready for questions.
type Policy struct {
	Mode    string
	Direct  Addresses // what the sandbox may reach by address
	ByName  Addresses // what an allowed name may resolve to; it includes Direct
	Domains Domains   // the names that take any request
	// Downloads are the names that take only some requests. It is empty where any name is allowed anyway.
	Downloads Domains
	// Ports may be reached over TCP and UDP, by address or by an allowed name, whatever Direct and ByName say.
	Ports []netip.AddrPort

	rules Rules // of Config.Domains
}

// New checks c and builds its Policy.
func New(c Config) (Policy, error) {
	if !slices.Contains(Modes(), c.Mode) {
		return Policy{}, fmt.Errorf("unknown egress mode %q", c.Mode)
	}
	if c.Mode == None {
		nothing := NewAddresses(nil, nil, nil)
		return Policy{Mode: None, Direct: nothing, ByName: nothing}, nil
	}
	rules, err := ParseRules(c.Domains)
	if err != nil {
		return Policy{}, err
	}
	keyed, err := ParseRules(c.Keyed)
	if err != nil {
		return Policy{}, err
	}
	domains, limited := slices.Concat(rules, keyed).Domains()
	deny := slices.Concat(c.DefaultDeny, c.publicLANs())
	wide := NewAddresses(slices.Concat(c.DefaultAllow, c.Allow), deny, c.Host)
	p := Policy{Mode: c.Mode, Direct: wide, ByName: wide, Domains: domains, rules: rules}
	p.Ports = openPorts(c.AllowPorts, c.DefaultDeny)
	if c.Mode != Default {
		p.Direct = NewAddresses(c.Allow, deny, c.Host)
		p.Downloads = limited
	}
	return p, nil
}

// publicLANs returns the on-link networks that default_deny cannot know of, but for those that the user has allowed.
func (c Config) publicLANs() []netip.Prefix {
	allowed := slices.Concat(c.Allow, slices.DeleteFunc(slices.Clone(c.DefaultAllow), func(p netip.Prefix) bool {
		return p.Bits() == 0
	}))
	return slices.DeleteFunc(slices.Clone(c.OnLink), func(lan netip.Prefix) bool {
		covers := func(p netip.Prefix) bool { return p.Bits() <= lan.Bits() && p.Contains(lan.Addr()) }
		isPublic := lan.Addr().IsGlobalUnicast() && !lan.Addr().IsPrivate()
		return !isPublic || slices.ContainsFunc(allowed, covers)
	})
}

// Verdict is the answer about a name.
type Verdict int

// The verdicts.
const (
	Deny Verdict = iota
	Allow
	AskFirst
)

// Lookup judges a DNS query. Only Allow lets the name reach a resolver.
func (p Policy) Lookup(name string) Verdict {
	return p.verdict(p.Domains.HasName(name) || p.Downloads.HasName(name))
}

// Connect judges a connection to a name.
func (p Policy) Connect(name string, port uint16) Verdict {
	return p.verdict(p.Domains.Allows(name, port) || p.Downloads.Allows(name, port))
}

// DownloadOnly reports whether each request on a connection that Connect allows must pass RefuseUpload.
// An entry with no method, in allow_domains or in a secret's domains, wins over those with one.
func (p Policy) DownloadOnly(name string, port uint16) bool {
	return p.Downloads.Allows(name, port) && !p.Domains.Allows(name, port)
}

// Reaches reports whether a connection to an allowed name may go to this address and port.
func (p Policy) Reaches(to netip.AddrPort) bool {
	return p.ByName.Allows(to.Addr()) || slices.Contains(p.Ports, netip.AddrPortFrom(to.Addr().Unmap(), to.Port()))
}

func (p Policy) verdict(listed bool) Verdict {
	switch {
	case p.Mode == Default, listed:
		return Allow
	case p.Mode == Ask:
		return AskFirst
	}
	return Deny
}
