// Package event is the record of the suite's audit log, which approvers and keepers write and lazaret-launch log reads.
package event

import (
	"time"

	"lazaret/internal/escape"
	"lazaret/internal/state/audit"
)

// What a record is about.
const (
	Command    = "command"    // a host command
	Push       = "push"       // a push of the agent's work
	Open       = "open"       // a URL for the host's browser
	Connection = "connection" // a connection, or a lookup, by the sandbox
	Sandbox    = "sandbox"    // the sandbox as a whole
)

// What happened.
const (
	Asked      = "asked"      // it waits for a human
	Automatic  = "automatic"  // a rule allowed it
	Approved   = "approved"   // a human allowed it, once
	Edited     = "edited"     // a human changed it, and allowed that
	Allowed    = "allowed"    // a human allowed it for the life of the sandbox
	Remembered = "remembered" // a human allowed it for the profile
	Denied     = "denied"     // a human said no
	Aborted    = "aborted"    // a human said no and suspended the sandbox
	Refused    = "refused"    // Lazaret said no, for Reason
	Withdrawn  = "withdrawn"  // the sandbox stopped waiting before anyone decided
	Finished   = "finished"   // the host command ended
	Restarted  = "restarted"  // a router, link or broker that had died serves again
	Resumed    = "resumed"    // a human let a suspended sandbox go on
	Failed     = "failed"     // something of Lazaret's own broke
)

// Origin names a sandbox. It comes from the manifest or the plan, never from the sandbox.
type Origin struct {
	Sandbox   string `json:"sandbox"`
	SandboxID string `json:"sandbox_id"`
	Profile   string `json:"profile"`
	Project   string `json:"project"`
}

// Event is one record.
type Event struct {
	Time time.Time `json:"time"`
	Origin
	Kind   string `json:"kind"`
	Action string `json:"action"`

	// Subject is the command as the sandbox sent it, the URL, or name:port.
	Subject       string `json:"subject,omitempty"`
	RequestID     string `json:"request_id,omitempty"`
	Justification string `json:"justification,omitempty"`

	// What runs. The record that holds Program is written before the program starts.
	Program   string   `json:"program,omitempty"`
	Argv      []string `json:"argv,omitempty"`
	Directory string   `json:"directory,omitempty"`
	Rule      string   `json:"rule,omitempty"`
	ExitCode  *int     `json:"exit_code,omitempty"`

	Reason string `json:"reason,omitempty"`
	Hint   string `json:"hint,omitempty"`  // such as the line of configuration that would allow it
	Count  int    `json:"count,omitempty"` // set when one record stands for several like events

	// Domain is the entry of allow_domains that would allow a refused connection, or that the user has allowed.
	Domain string `json:"domain,omitempty"`
}

// Append stamps e, escapes its text and adds it to the log at path. The caller bounds its size and its rate.
func Append(path string, e Event) error {
	e.Time = time.Now().UTC()
	e.Argv = append([]string(nil), e.Argv...)
	for i, arg := range e.Argv {
		e.Argv[i] = exact(arg)
	}
	for _, text := range []*string{&e.Subject, &e.RequestID, &e.Justification, &e.Program, &e.Reason, &e.Hint} {
		*text = escape.Text(*text)
	}
	return audit.Append(path, e)
}

// exact is escape.Quote without the quotes: a backslash is doubled, so the bytes that ran can be worked out again.
func exact(arg string) string {
	quoted := escape.Quote(arg)
	return quoted[1 : len(quoted)-1]
}
