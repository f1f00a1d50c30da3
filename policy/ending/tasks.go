package ending

import (
	"fmt"
	"time"
)

// TimedOut is the status of a task that Lazaret ended, as of a command that timeout(1) ended.
const TimedOut = 124

const followUp = "its work is kept: follow it up by the same name"

// Overran is the cause when a task has used up its time.
func Overran(limit time.Duration) Cause {
	return Cause{Text: fmt.Sprint("timed out after ", limit), Hint: followUp + ", or raise --timeout or tasks.timeout"}
}

// Hung is the cause when a task has long shown no sign of life.
func Hung(limit time.Duration) Cause {
	return Cause{
		Text: fmt.Sprint("hung: no output, work or traffic for ", limit), Hint: followUp + ", or raise tasks.idle",
	}
}

// AtLimit is the cause when a task has met usage limits too often, or for too long, to wait again.
func AtLimit() Cause { return Cause{Text: "stuck at a usage limit", Hint: followUp} }

// OfLostRunner names the cause when a task was still waiting, and the process that waited for it has gone.
func OfLostRunner(sameBoot bool) Cause {
	const again = "give it again; `lazaret-launch show` has its text"
	if sameBoot {
		return Cause{Text: "killed while it was queued, as by a logout", Hint: again}
	}
	return Cause{Text: "the machine was rebooted while it was queued", Hint: again}
}
