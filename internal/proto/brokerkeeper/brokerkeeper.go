// Package brokerkeeper defines the broker's channel to the keeper, which treats the broker as hostile.
package brokerkeeper

import (
	"time"

	"lazaret/internal/proto/wire"
)

// The descriptors that a broker inherits.
const (
	KeeperFD   = 3
	ListenerFD = 4
)

// FromKeeper holds exactly one field. Setup comes first, and once.
type FromKeeper struct {
	Setup    *Setup `json:"setup,omitempty"`
	Approver bool   `json:"approver,omitempty"` // a new approver's channel comes with it; answered by Attached
	Recorded bool   `json:"recorded,omitempty"` // answers Refused
}

// Setup names the one sandbox that a broker serves.
type Setup struct {
	Version   string        `json:"version"`
	Profile   string        `json:"profile"`
	SandboxID string        `json:"sandbox_id"`
	Lifetime  time.Duration `json:"lifetime"` // of each client certificate
}

// ToKeeper holds exactly one field.
type ToKeeper struct {
	Failed      *Failure     `json:"failed,omitempty"`      // instead of the first Credentials
	Credentials *Credentials `json:"credentials,omitempty"` // once the broker is confined, and at each renewal
	Attached    bool         `json:"attached,omitempty"`
	Refused     *Refused     `json:"refused,omitempty"`
}

// Failure says why the broker cannot start.
type Failure struct {
	Cause string `json:"cause"`
	Hint  string `json:"hint,omitempty"`
}

// Credentials are the sandbox's PEM files. A renewal changes only Certificate.
type Credentials struct {
	Authority   []byte `json:"authority"`
	Certificate []byte `json:"certificate"`
	Key         []byte `json:"key"`
}

// Refused is for the audit log: no approver saw this request.
type Refused struct {
	ID            string `json:"id,omitempty"`
	Command       string `json:"command,omitempty"`
	URL           string `json:"url,omitempty"`
	Justification string `json:"justification,omitempty"`
	Reason        string `json:"reason"`
}

// The files in a sandbox's certificate directory.
const (
	AuthorityFile   = "ca.crt"
	CertificateFile = "client.crt"
	KeyFile         = "client.key"
)

const (
	// MaxFrame bounds a message in either direction, in bytes.
	MaxFrame = 32 << 10
	// MaxRefusedField lets five fields of a Refused fit in a frame with every byte escaped.
	MaxRefusedField = 1000
)

// The ends of the channel, each named for its peer as its holder sees it.
type (
	Keeper = wire.Conn[FromKeeper, ToKeeper] // held by the broker
	Broker = wire.Conn[ToKeeper, FromKeeper] // held by the keeper
)
