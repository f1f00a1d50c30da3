package trial

import (
	"context"
	"fmt"
	"strings"
	"time"
)

const (
	// After this much silence, a user who waits is shown the last lines, once.
	tellAfter = time.Minute
	lastLines = 15
)

// silenceLimit is never short, since tests may compute in silence.
func silenceLimit(idle time.Duration) time.Duration { return max(15*time.Minute, idle/4) }

// awaitHang returns when the tests have printed nothing for limit, or when ctx ends.
// Many a test runner never exits once a failed test has left a socket open.
func awaitHang(ctx context.Context, printed *tail, limit time.Duration, tell func(string)) error {
	hasTold := false
	for printed.silence() < limit {
		if !hasTold && printed.silence() >= tellAfter {
			hasTold = true
			tell(describeSilence(printed.String(), limit))
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Second):
		}
	}
	return fmt.Errorf("the tests were ended after %v without output; a longer tasks.idle allows more", limit)
}

func describeSilence(output string, limit time.Duration) string {
	lines := strings.Split(output, "\n")
	lines = lines[max(0, len(lines)-lastLines):]
	return fmt.Sprintf("the tests have gone silent, and will be ended after %v of that. Their last lines:\n| %s",
		limit, strings.Join(lines, "\n| "))
}
