package taskrun

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/manifest"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/queue"
)

// awaitTurn returns when the task has a place among those that run, and its name is free.
func (r *runner) awaitTurn(ctx context.Context) (err error) {
	if r.place == nil {
		if r.place, err = queue.Join(filepath.Join(r.Order.Dirs.State, "queue"), r.Seed.Started); err != nil {
			return err
		}
		if err := r.awaitPlace(ctx); err != nil {
			return err
		}
	}
	hasName := func(m manifest.Manifest) bool { return m.Name == r.Seed.Name }
	for !r.launcher.isWaiting() && slices.ContainsFunc(clientkeeper.Live(r.Order.Dirs.Run), hasName) {
		r.setPhase(outcome.Queued, time.Time{})
		if err := sleepUntil(ctx, time.Now().Add(lookEvery)); err != nil {
			return err
		}
	}
	r.setPhase(outcome.Working, time.Time{})
	return context.Cause(ctx)
}

func (r *runner) awaitPlace(ctx context.Context) error {
	parallel := r.Order.Plan.Tasks.Parallel
	runs, ahead, err := r.place.Try(parallel)
	if runs || err != nil {
		return err
	}
	r.setPhase(outcome.Queued, time.Time{})
	if r.launcher.isWaiting() { // the user may be on another branch by the time that it starts
		if answer, _ := r.ask(launchreview.AboutHead); len(answer.Names) > 0 { // the launch reports a failure
			r.Order.Commit = answer.Names[0]
		}
	}
	r.launcher.letGo(r.Seed.Name,
		fmt.Sprintf("%s is number %d in the queue, since tasks.parallel is %d", r.Seed.Name, len(ahead)+1, parallel))
	return r.place.Wait(ctx, parallel)
}

func (r *runner) leaveQueue() {
	if r.place != nil {
		r.place.Leave()
		r.place = nil
	}
}

// waitOutLimit lets other tasks have the place meanwhile. This one then comes before any that is younger.
func (r *runner) waitOutLimit(ctx context.Context, reset time.Time, count int) error {
	until := reset.Add(time.Duration(count*count) * afterReset)
	if time.Until(until) <= 0 {
		until = time.Now().Add(time.Duration(min(count*count, 60)) * blindWait)
	}
	r.setPhase(outcome.Limited, until)
	r.leaveQueue()
	return sleepUntil(ctx, until.Round(0))
}

// sleepUntil looks at the clock now and then, since a timer stands still while the machine sleeps.
func sleepUntil(ctx context.Context, until time.Time) error {
	for time.Until(until) > 0 && ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(min(time.Until(until), time.Minute)):
		}
	}
	return context.Cause(ctx)
}
