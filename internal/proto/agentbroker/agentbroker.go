// Package agentbroker is the public protocol on a sandbox's escalation socket.
//
// A connection is TLS 1.3 with a certificate on each side. The client sends one JSON object and keeps the connection
// open; the broker answers with one line of JSON and closes it. A client that closes first withdraws its request.
package agentbroker

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"lazaret/internal/fail"
)

// Version is the newest version of the protocol. A request that names none is version 1.
const Version = 1

// Request holds exactly one of Command, CommandBase64 and URL.
type Request struct {
	Version       int    `json:"version,omitempty"`
	ID            string `json:"request_id"`
	Profile       string `json:"profile"`
	Command       string `json:"command,omitempty"`
	CommandBase64 []byte `json:"command_base64,omitempty"` // for a command that is not UTF-8
	URL           string `json:"url,omitempty"`            // to open in the host's browser
	Justification string `json:"justification"`
}

// SetCommand picks the field that carries raw unchanged.
func (r *Request) SetCommand(raw string) {
	if utf8.ValidString(raw) {
		r.Command = raw
	} else {
		r.CommandBase64 = []byte(raw)
	}
}

// RawCommand is the inverse of SetCommand.
func (r Request) RawCommand() string { return r.Command + string(r.CommandBase64) }

// Check judges the shape of a request, but not its command or its URL.
func (r Request) Check() error {
	switch {
	case r.Version > Version || r.Version < 0:
		return fail.New(
			fmt.Sprintf("the request is of version %d, and this broker knows version %d", r.Version, Version),
			"use the client at /run/lazaret/escalate")
	case r.Command != "" && len(r.CommandBase64) > 0 || r.URL != "" && r.RawCommand() != "":
		return errors.New("a request holds only one of command, command_base64 and url")
	case r.ID == "" || len(r.ID) > MaxID:
		return fmt.Errorf("request_id must be 1 to %d bytes long", MaxID)
	case len(r.Justification) > MaxJustification:
		return fail.New(
			fmt.Sprintf("the justification is %d bytes long, and the limit is %d",
				len(r.Justification), MaxJustification),
			"say in a sentence or two why the host is needed")
	}
	return nil
}

// Status says how a request ended.
type Status string

// Only with the first three can anything have happened on the host.
const (
	Completed Status = "completed" // there is an exit code
	TimedOut  Status = "timed_out" // it ran until it was ended; there is an exit code
	Unknown   Status = "unknown"   // it may have run

	Denied      Status = "denied"
	NotFound    Status = "not_found"
	Invalid     Status = "invalid"
	Busy        Status = "busy"
	Unavailable Status = "unavailable" // no approver, no broker or no audit log
)

// Response answers a Request.
type Response struct {
	ID       string `json:"request_id"`
	Approved bool   `json:"approved"`
	ExitCode *int   `json:"exit_code,omitempty"`
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`

	// These hold the exact bytes of a stream that is not UTF-8. The text field then has U+FFFD for each bad byte.
	StdoutBase64 []byte `json:"stdout_base64,omitempty"`
	StderrBase64 []byte `json:"stderr_base64,omitempty"`

	Status    Status `json:"status"`
	Edited    bool   `json:"edited,omitempty"`    // the human changed the command
	Truncated bool   `json:"truncated,omitempty"` // a stream was cut; Message says where
	Message   string `json:"message,omitempty"`
	Hint      string `json:"hint,omitempty"`
}

// Refusal is the Response for a request that has no outcome but err.
func Refusal(id string, status Status, err error) Response {
	return Response{ID: id, Status: status, Message: err.Error(), Hint: fail.HintOf(err)}
}

// SetOutput fills in the four fields for output.
func (r *Response) SetOutput(stdout, stderr []byte) {
	r.Stdout, r.Stderr = string(stdout), string(stderr)
	if !utf8.Valid(stdout) {
		r.StdoutBase64 = stdout
	}
	if !utf8.Valid(stderr) {
		r.StderrBase64 = stderr
	}
}

// Output is the inverse of SetOutput.
func (r Response) Output() (stdout, stderr []byte) {
	if stdout = r.StdoutBase64; stdout == nil {
		stdout = []byte(r.Stdout)
	}
	if stderr = r.StderrBase64; stderr == nil {
		stderr = []byte(r.Stderr)
	}
	return stdout, stderr
}
