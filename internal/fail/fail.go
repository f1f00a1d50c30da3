// Package fail gives errors the shape that users see: one line for the cause and one for the fix.
package fail

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"lazaret/internal/escape"
)

// Exit statuses that the binaries share.
const (
	ExitUsage     = 2
	ExitLazaret   = 125 // Lazaret failed or refused
	ExitCannotRun = 126
	ExitNotFound  = 127
)

type hinted struct {
	error
	hint string
}

func (h hinted) Unwrap() error { return h.error }

// New returns an error with its fix.
func New(cause, hint string) error { return Hint(errors.New(cause), hint) }

// Hint attaches the fix to err. It returns nil for nil.
func Hint(err error, hint string) error {
	if err == nil || hint == "" {
		return err
	}
	return hinted{err, hint}
}

// HintOf returns the outermost fix attached to err, or "".
func HintOf(err error) string {
	if h, ok := errors.AsType[hinted](err); ok {
		return h.hint
	}
	return ""
}

// Print writes err and its fix. Both may quote hostile text, so both are escaped.
func Print(w io.Writer, program string, err error) {
	Say(w, program, "error: "+err.Error())
	if hint := HintOf(err); hint != "" {
		Say(w, program, "hint: "+hint)
	}
}

// Say writes one message. Lines after the first are indented, so quoted text cannot pass for a new message.
func Say(w io.Writer, program, text string) {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = escape.Text(line)
	}
	_, _ = fmt.Fprintf(w, "%s: %s\n", program, strings.Join(lines, "\n  "))
}
