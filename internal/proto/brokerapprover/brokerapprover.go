// Package brokerapprover defines the broker's channel to the approver, which treats the broker as hostile.
package brokerapprover

import (
	"lazaret/internal/proto/agentbroker"
	"lazaret/internal/proto/wire"
)

// ToApprover holds exactly one field. Anything else, or a sequence number out of turn, closes the channel.
type ToApprover struct {
	Request *Request `json:"request,omitempty"`
	Cancel  uint64   `json:"cancel,omitempty"` // the Seq of an earlier request
}

// Request has no profile, arguments, verdict, directory or environment: the approver works those out for itself.
type Request struct {
	Seq           uint64 `json:"seq"` // 1, 2, 3... on each channel
	ID            string `json:"id"`
	Command       []byte `json:"command,omitempty"`
	URL           string `json:"url,omitempty"`
	Justification string `json:"justification,omitempty"`
}

// FromApprover holds exactly one field. Every Request gets one Result, even after Cancel.
type FromApprover struct {
	Started uint64  `json:"started,omitempty"` // sent before the exec: without it, nothing ran
	Result  *Result `json:"result,omitempty"`
}

// Result becomes a agentbroker.Response.
type Result struct {
	Seq       uint64             `json:"seq"`
	Status    agentbroker.Status `json:"status"`
	ExitCode  *int               `json:"exit_code,omitempty"`
	Stdout    []byte             `json:"stdout,omitempty"`
	Stderr    []byte             `json:"stderr,omitempty"`
	Edited    bool               `json:"edited,omitempty"`
	Truncated bool               `json:"truncated,omitempty"`
	Message   string             `json:"message,omitempty"`
	Hint      string             `json:"hint,omitempty"`
}

// The ends of the channel, each named for its peer as its holder sees it.
type (
	Approver = wire.Conn[FromApprover, ToApprover] // held by the broker
	Requests = wire.Conn[ToApprover, FromApprover] // held by the approver
)
