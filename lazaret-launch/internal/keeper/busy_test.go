package keeper

import (
	"testing"
	"time"
)

func TestBusyMeansWorkOrTraffic(t *testing.T) {
	clock, used, traffic := time.Now(), time.Minute, int64(0)
	busy := busyMeter(func() (effort, bool) { return effort{used, traffic}, true }, func() time.Time { return clock })
	for i, step := range []struct {
		passes, uses time.Duration
		want         bool
	}{
		{0, 0, false}, // the start-up does not count
		{busyWindow, 10 * time.Millisecond, false},
		{time.Millisecond, time.Second, false}, // too soon to say
		{busyWindow, 0, true},
		{busyWindow, 0, false},
	} {
		clock, used = clock.Add(step.passes), used+step.uses
		if busy() != step.want {
			t.Errorf("step %d: want %v", i, step.want)
		}
	}
	if clock, traffic = clock.Add(busyWindow), 2*busyTraffic; !busy() {
		t.Error("traffic does not count")
	}
}
