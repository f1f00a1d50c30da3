package keeperinit

import (
	"net/netip"

	"lazaret/internal/plan"
)

const (
	// DoorPort is where init lets the keeper and the other containers in to its loopback. A client first sends the
	// port that it wants, in two bytes. It lies above the ephemeral range and away from what dev servers take.
	DoorPort = 64955
	// MaxListening bounds the ports in a Report.
	MaxListening = 64
)

// Ports says what else is to answer on a container's loopback, which is its own. It replaces the last one.
type Ports struct {
	Hub      netip.Addr  `json:"hub"`      // where the keeper is
	Host     []plan.Port `json:"host"`     // host_ports: each Inner answers at Hub
	Members  []Member    `json:"members"`  // the sandbox and then its services, if it has any
	Self     int         `json:"self"`     // which of them this container is
	Reserved []uint16    `json:"reserved"` // ports that its own program is going to want
}

// Member is one container of a sandbox with services.
type Member struct {
	Addr      netip.Addr  `json:"addr"`
	Listening []uint16    `json:"listening"`
	Ports     []plan.Port `json:"ports"` // each Inner answers as Host too
}

// Listening holds the TCP ports on which a container's programs listen. Init sends it at each change, once it has
// been told of Members.
type Listening struct {
	Ports []uint16 `json:"ports"`
}
