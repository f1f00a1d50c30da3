// Package keeperinit is the channel between a keeper and the init in its sandbox.
//
// Init dials once, before any other process exists inside. Root inside can take init over afterwards, so the keeper
// treats every Report as hostile: none of them does more than end a session, make the sandbox look busy, or offer
// its ports to its services.
package keeperinit

import (
	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
)

const (
	// SocketName is the keeper's socket under plan.RunDir. It is removed once init has dialled.
	SocketName = "init.sock"
	SocketPath = plan.RunDir + "/" + SocketName

	// MaxReport bounds a frame from the sandbox.
	MaxReport = 512

	// MainSession is the sandbox's own command. When it ends, init kills every other process.
	MainSession = 1
)

// The name of a variable in a command's Env may end in one of these. Such an entry is applied after all others.
const (
	IfUnset = "?" // it counts only if neither the image nor the profile sets the variable
	InFront = "+" // its value goes before theirs, with a space
)

// Order is a keeper's message about one session. It holds one of the optional fields.
type Order struct {
	Session uint32                `json:"session"`
	Start   *clientkeeper.Command `json:"start,omitempty"` // with a terminal's stream, or with stdin, stdout and stderr
	Resize  *clientkeeper.Size    `json:"resize,omitempty"`
	Signal  int                   `json:"signal,omitempty"` // for the session's first process group
	Probe   bool                  `json:"probe,omitempty"`  // answered with Signs
	Ports   *Ports                `json:"ports,omitempty"`
}

// Report is init's greeting, which holds only Version, the answer to a probe, its ports, or the end of a session.
type Report struct {
	Version string `json:"version,omitempty"`
	Session uint32 `json:"session,omitempty"`
	Status  uint8  `json:"status,omitempty"`
	Signs   *Signs `json:"signs,omitempty"`

	Listening *Listening `json:"listening,omitempty"`
}

// Signs is what init sees of the programs inside.
type Signs struct {
	Ticks  int64 `json:"ticks"`  // their processor time so far, in hundredths of a second
	Unread bool  `json:"unread"` // typed input waits in the session's terminal
}
