package child

import (
	"fmt"
	"strings"
)

// maxTrace is how much of a helper's stderr is kept, in bytes.
const maxTrace = 16 << 10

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

type lastWords []byte

func (w *lastWords) Write(p []byte) (int, error) {
	*w = append(*w, p[:min(len(p), maxTrace-len(*w))]...)
	return len(p), nil
}
