// Package trial runs a command on one commit, in a sandbox that has nothing of any other's and is thrown away.
package trial

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/plan/describe"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/internal/state/trust"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/order/spawn"
	"lazaret/lazaret-launch/internal/setup"
	"lazaret/policy/ending"
)

// maxTime bounds one run of the tests, unless tasks.timeout is shorter.
const maxTime = 2 * time.Hour

// Launch turns the order for a profile's sandbox into a trial of commit, and is then like setup.Launch. The trial has
// the image, the set-up and the services, but no secret, host command or port, and nothing that a sandbox has written.
func Launch(
	ctx context.Context, o order.Order, commit string, note func(string), attend func(order.Order) error,
) error {
	o.Task, o.Purpose, o.Commit = order.Foreground, plan.ForTrial, commit
	o.FromTask, o.Command.IsAgent = false, false
	o.Plan = planOf(o.Plan, trust.Writable(o.Dirs.State).Covers)
	return setup.Launch(ctx, o, note, func(o order.Order) error {
		o.Plan.Egress.Secrets = nil // only the set-up may have any
		return attend(o)
	})
}

func planOf(p plan.Plan, wasWritable func(path string) bool) plan.Plan {
	p.Ports, p.Login, p.SharedState = nil, "", false
	p.Escalation = plan.Escalation{SocketDir: p.Escalation.SocketDir}
	if p.Scope != plan.ScopeSandbox { // the task has written those layers
		p.Scope, p.Persistent = plan.ScopeSandbox, nil
	}
	if p.Egress.Mode == "ask" { // a verdict must not wait for a human
		p.Egress.Mode = "listed"
	}
	env, shown := p.Env, describe.Redacted(p).Env
	p.Env = nil
	for i, variable := range env {
		if variable.From == "" && (variable.InProject || shown[i].Value == variable.Value) {
			p.Env = append(p.Env, variable)
		}
	}
	p.Copy = slices.DeleteFunc(slices.Clone(p.Copy), func(name string) bool { return strings.HasPrefix(name, "~") })
	p.Volumes = slices.DeleteFunc(slices.Clone(p.Volumes), func(v plan.Mount) bool {
		return v.Source != "" && (!v.ReadOnly || wasWritable(v.Source))
	})
	return p
}

// Test runs the project's tests on commit, as judge.Tests describes. tell gets a word for a user who waits.
func Test(
	ctx context.Context, base order.Order, commit string, tell func(string),
) (status int, output string, err error) {
	o := base.Running([]string{"/bin/sh", "-c", "exec 2>&1\n" + base.Plan.Test})
	o.Command.Terminal, o.Command.Terminfo, o.Command.Dir = nil, nil, plan.Workspace
	o.Command.Env = append(slices.Clone(o.Command.Env), "CI=true") // no test runner then watches

	limit := min(maxTime, o.Plan.Tasks.Timeout)
	timed, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the tests were ended after %v", limit))
	defer cancel()
	timed, abort := context.WithCancelCause(timed)
	defer abort(nil)
	var printed tail
	go func() { abort(awaitHang(timed, &printed, silenceLimit(o.Plan.Tasks.Idle), tell)) }()
	err = Launch(timed, o, commit, func(line string) { printed.note(line) }, func(o order.Order) (err error) {
		status, err = attend(timed, o, &printed)
		return err
	})
	switch {
	case ctx.Err() != nil:
		return 0, "", context.Cause(ctx)
	case timed.Err() != nil:
		status = ending.TimedOut
		printed.note(context.Cause(timed).Error())
	case err != nil:
		status = fail.ExitLazaret
		printed.note(err.Error())
	}
	return status, printed.String(), nil
}

// attend is the launcher of the trial's keeper, which ends its sandbox if this process goes.
func attend(ctx context.Context, o order.Order, printed *tail) (status int, err error) {
	keeper, err := spawn.Keeper(o.Dirs, o.Tools)
	if err != nil {
		return 0, err
	}
	defer keeper.Close()
	if err := keeper.Order(o); err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, func() { _ = keeper.CloseWrite() })()
	var copying sync.WaitGroup
	var reply clientkeeper.Reply
	for reply.Exit == nil && err == nil {
		var streams []*os.File
		reply, streams, err = keeper.RecvFiles()
		if len(streams) == 3 {
			printed.begin()
			wire.CloseAll(streams[0])
			copying.Go(func() { printed.drain(streams[1]) })
			copying.Go(func() { printed.drain(streams[2]) })
		}
		if reply.Exit != nil {
			copying.Wait()
		}
		printed.note(reply.Notes...)
	}
	if err != nil {
		return 0, errors.New("the keeper of the tests ended unexpectedly" + keeper.LastWords())
	}
	return *reply.Exit, reply.Err()
}
