package child

import (
	"fmt"
	"strings"
)

// Crash is how a helper failed.
type Crash struct {
	Program string
	Cause   error
	Trace   string // the start of its stderr, not escaped
}

// Error has the trace's first line.
func (c *Crash) Error() string {
	first, _, _ := strings.Cut(c.Trace, "\n")
	return strings.TrimSpace(fmt.Sprintf("%s ended unexpectedly (%v)\n%s", c.Program, c.Cause, first))
}

func (c *Crash) Unwrap() error { return c.Cause }
