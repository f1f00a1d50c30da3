package console

import (
	"context"
	"time"

	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/beat"
)

// signs is what a terminal says about whether its program needs the user.
type signs struct {
	lastOutput time.Time
	alerts     int       // bells and notifications so far
	rang       time.Time // zero once the user has typed, or the program has gone on
	height     int       // of the log, just after the program rang
}

// saw follows output. A program that rings and then goes on adding lines was not waiting after all.
func (s *signs) saw(now time.Time, alerts, height int) {
	s.lastOutput = now
	if alerts > s.alerts {
		s.alerts, s.rang = alerts, now
	}
	if now.Sub(s.rang) < afterRing {
		s.height = height
	} else if height > s.height {
		s.rang = time.Time{}
	}
}

func (s *signs) activity(now time.Time, asking bool) string {
	switch {
	case asking || !s.rang.IsZero():
		return manifest.Waiting
	case now.Sub(s.lastOutput) >= quietAfter:
		return manifest.Idle
	}
	return manifest.Working
}

// SetAsking says whether a request of the sandbox's waits for a human.
func (c *Console) SetAsking(asking bool) {
	c.mu.Lock()
	c.asking = asking
	c.mu.Unlock()
	wake(c.changed)
}

func wake(changed chan<- struct{}) {
	select {
	case changed <- struct{}{}:
	default:
	}
}

// WatchActivity calls publish with each new activity of the command, which must have started, until ctx ends.
// busy may be nil. It is asked now and then, for a program that works without printing.
func (c *Console) WatchActivity(ctx context.Context, busy func() bool, publish func(activity string)) {
	screen := c.Main().screen
	var screenChanged <-chan struct{}
	if screen != nil {
		screenChanged = screen.changed
	}
	for last, lastBusy := manifest.Working, (time.Time{}); ; {
		now := time.Now()
		seen := signs{lastOutput: now} // pipes bypass the keeper, so it cannot call them quiet
		if screen != nil {
			seen = screen.currentSigns()
		}
		if busy != nil && busy() {
			lastBusy = now
		}
		if lastBusy.After(seen.lastOutput) {
			seen.lastOutput = lastBusy
		}
		c.mu.Lock()
		activity := seen.activity(now, c.asking)
		c.mu.Unlock()
		if activity != last {
			last = activity
			publish(activity)
		}
		var due <-chan time.Time
		if activity == manifest.Working || busy != nil {
			due = beat.Within(lookEvery)
		}
		select {
		case <-ctx.Done():
			return
		case <-c.changed:
		case <-screenChanged:
		case <-due:
		}
		time.Sleep(leastBetweenLooks - time.Since(now))
	}
}
