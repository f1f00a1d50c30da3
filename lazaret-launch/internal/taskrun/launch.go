package taskrun

import (
	"cmp"
	"context"
	"errors"
	"time"

	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/manifest"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/order/spawn"
	"lazaret/lazaret-launch/internal/setup"
	"lazaret/lazaret-launch/internal/task"
	"lazaret/policy/ending"
)

// agent returns the plan with the profile's own command.
func (r *runner) agent() plan.Plan {
	p := r.Order.Plan
	for _, word := range r.Agent {
		p.Command = append(p.Command, string(word))
	}
	return p
}

// launch gives the agent one turn, and returns when its sandbox has ended. An error says that it never began.
func (r *runner) launch(ctx context.Context, turn outcome.Turn, clock *budget) (outcome.Record, error) {
	if err := r.awaitTurn(ctx); err != nil {
		return outcome.Record{}, err
	}
	earlier, _ := r.duty.Read() // without one, this is the first turn
	argv, err := task.Command(r.agent(), string(turn.Text), task.GoesOn(earlier, r.Order.Plan))
	if err != nil {
		return outcome.Record{}, err
	}
	r.launcher.unheard() // those of the launch before are of no more use
	err = setup.Launch(ctx, r.Order.Running(argv), r.launcher.note, func(o order.Order) error {
		return r.start(ctx, o)
	})
	if err != nil {
		return outcome.Record{}, cmp.Or(context.Cause(ctx), err)
	}
	started, _ := r.duty.Read()
	turn.ID, turn.Started = started.ID, time.Now()
	_ = r.duty.Change(func(job *outcome.Job) { job.Note(turn) }) // on a full disk the task runs all the same
	r.launcher.letGo(r.Seed.Name)

	record, err := r.oversee(ctx, turn.ID, clock)
	if err != nil {
		return record, errEnded
	}
	turn.Ended, turn.Status, turn.Cause, turn.Report = record.Ended, record.Status, record.Cause, record.Report
	if r.duty.Change(func(job *outcome.Job) { job.Note(turn) }) != nil {
		return record, errEnded // it cannot be known which turns are still to come
	}
	return record, nil
}

// start is the launcher of the task's keeper, until the command runs.
func (r *runner) start(ctx context.Context, o order.Order) error {
	keeper, err := spawn.Keeper(o.Dirs, o.Tools)
	if err != nil {
		return err
	}
	defer keeper.Close()
	if err := keeper.Order(o); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = keeper.CloseWrite() })()
	for {
		reply, err := keeper.Recv()
		if err != nil {
			return errors.New("the sandbox's keeper ended unexpectedly" + keeper.LastWords())
		}
		for _, line := range reply.Notes {
			r.launcher.note(line)
		}
		if reply.Exit != nil && reply.Started == "" {
			return cmp.Or(reply.Err(), errStopped)
		} else if reply.Exit != nil {
			return nil
		}
	}
}

// oversee waits for the sandbox with this id, and ends it if its time is up.
func (r *runner) oversee(ctx context.Context, id string, clock *budget) (record outcome.Record, err error) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		record, err = r.duty.AwaitLaunch()
	}()
	// The call fails only if the sandbox has ended.
	stop := func() { _, _ = clientkeeper.Call(r.Order.Dirs.Run, id, clientkeeper.Request{Stop: true}) }
	defer context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), errStopped) { // after any other signal, the keeper names the cause
			stop()
		}
	})()
	clock.quiet = 0
	for last := time.Now(); ; last = time.Now() {
		select {
		case <-ended:
			return record, err
		case <-time.After(lookEvery):
		}
		m, _ := manifest.Read(r.Order.Dirs.Run, id) // without one, it has ended
		if cause := clock.spend(time.Since(last), m); cause != (ending.Cause{}) {
			stop()
			<-ended
			if record.Cause == ending.Stopped().Text {
				record = r.amend(ending.TimedOut, cause)
			}
			return record, err
		}
	}
}

// budget is the time that the agent has for one text of the user's, with its retries.
type budget struct {
	limit, idle time.Duration
	used, quiet time.Duration
}

// spend counts only time in which the sandbox runs. It returns why the task must end, if it must.
func (b *budget) spend(elapsed time.Duration, m manifest.Manifest) ending.Cause {
	if m.State != manifest.Running {
		return ending.Cause{}
	}
	b.used += elapsed
	b.quiet += elapsed
	if m.Activity != manifest.Idle {
		b.quiet = 0
	}
	switch {
	case b.used >= b.limit:
		return ending.Overran(b.limit)
	case b.quiet >= b.idle:
		return ending.Hung(b.idle)
	}
	return ending.Cause{}
}
