// Package screenfilter is the protocol between lazaret-console and the program that has a stream for it to read.
// The console may have been taken over, so its caller takes only bounded frames from it, and no descriptor.
//
// Each Request gets one last Reply. Either may be followed by Size plain bytes.
package screenfilter

import (
	"fmt"
	"io"
	"slices"
)

const (
	// Program is the helper's name.
	Program = "lazaret-console"
	// MaxFrame bounds a message, and MaxBytes what follows it. A redraw is the largest.
	MaxFrame = 16 << 10
	MaxBytes = 2 << 20
)

// Mode is the console's one argument, and says what gets through.
type Mode string

// The modes.
const (
	Remembered  Mode = "remembered"  // Interactive, with the history for a redraw
	Agent       Mode = "agent"       // Remembered, with an agent's events turned into text
	Interactive Mode = "interactive" // for a program that also reads the terminal
	Mute        Mode = "mute"        // nothing that a terminal would answer
	Piped       Mode = "piped"       // Mute, until the stream turns out not to be text
	Typed       Mode = "typed"       // a terminal's input, without its answers
)

// Op names a Request.
type Op string

// The requests.
const (
	Take     Op = "take"   // bytes; answered with those that are safe to show
	Redraw   Op = "redraw" // answered with what brings a fresh terminal to this one's state
	Undo     Op = "undo"   // answered with what takes a terminal back to its usual modes
	Resize   Op = "resize"
	StartLog Op = "start log" // comes with the log's file
	CloseLog Op = "close log"
	Report   Op = "report" // ends an agent's stream; answered with an agentreport.Report, in JSON
	// These two answer a Reply that Wants something.
	Granted Op = "granted"
	Refused Op = "refused"
)

// Request is the caller's message.
type Request struct {
	Op      Op     `json:"op"`
	Size    int    `json:"size,omitempty"`
	Rows    int    `json:"rows,omitempty"`
	Columns int    `json:"columns,omitempty"`
	Heading string `json:"heading,omitempty"` // with StartLog: what parts this run from an earlier one
	Zone    int    `json:"zone,omitempty"`    // with Take: the local time, in seconds east of UTC
}

// Want is what the console needs in the middle of a request, to shorten the log. It can open no file itself.
type Want string

// The wants, in their order.
const (
	NewFile Want = "new file" // granted with an empty one
	Replace Want = "replace"  // put that in the log's place
)

// Reply is the console's message.
type Reply struct {
	Wants Want   `json:"wants,omitempty"` // if set, this is not the last Reply
	Size  int    `json:"size,omitempty"`
	Error string `json:"error,omitempty"`
	State State  `json:"state,omitzero"`
}

// State is what the console has made of the stream so far.
type State struct {
	Alerts     int  `json:"alerts,omitempty"`     // bells and notifications
	Height     int  `json:"height,omitempty"`     // lines of this run in the log
	Paste      bool `json:"paste,omitempty"`      // the program wants a paste marked
	Changed    bool `json:"changed,omitempty"`    // Piped has taken something out
	Unfiltered bool `json:"unfiltered,omitempty"` // Piped has found that the stream is not text
}

// ReadBytes reads what follows a message into buffer, which it grows if need be.
func ReadBytes(r io.Reader, size int, buffer []byte) ([]byte, error) {
	if size < 0 || size > MaxBytes {
		return nil, fmt.Errorf("a message announces %d bytes, and the limit is %d", size, MaxBytes)
	}
	buffer = slices.Grow(buffer[:0], size)[:size]
	_, err := io.ReadFull(r, buffer)
	return buffer, err
}
