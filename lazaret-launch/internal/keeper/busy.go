package keeper

import "time"

// effort is what a sandbox has done so far.
type effort struct {
	work    time.Duration // the processor time of the programs inside, without gVisor's own
	traffic int64         // in bytes
}

func (s *sandbox) effort() (effort, bool) {
	const tick = 10 * time.Millisecond
	container := s.booted.Load()
	signs, answered := container.Init.Probe()
	return effort{time.Duration(signs.Ticks) * tick, container.Guest.Traffic()}, answered
}

// busyMeter returns a function that says whether the sandbox has lately used a processor or the network. An agent that
// has been given a task may print nothing until its report, and is not idle for that.
func busyMeter(measure func() (effort, bool), now func() time.Time) func() bool {
	var since time.Time
	var before effort
	return func() bool {
		elapsed := now().Sub(since)
		if elapsed < busyWindow {
			return false
		}
		after, known := measure()
		if !known { // init gets no turn, so others have the processors
			return true
		}
		works := (after.work - before.work).Abs() > elapsed/busyShare // it falls if a process is never waited for
		busy := !since.IsZero() && (works || after.traffic-before.traffic > busyTraffic)
		since, before = now(), after
		return busy
	}
}
