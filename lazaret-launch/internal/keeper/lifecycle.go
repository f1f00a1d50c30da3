package keeper

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/console"
	"lazaret/policy/ending"
)

// A box is where the command runs: a sandbox, or in this package's tests an init with nothing around it.
type box interface {
	// boot returns when init has connected. lost is called if contact with it ever ends.
	boot(ctx context.Context, lost func(error)) error
	startMain(clientkeeper.Command) (*console.Session, []*os.File, error)
	pause() error
	resume() error
	// limitReached returns the cause, with its hint, if a limit has ended the command.
	limitReached() error
	// revive puts a container in which only init runs in the place of one that a limit has killed.
	revive() error
	// kill returns once nothing inside can run. It may come at any step.
	kill() error
}

// lifecycle takes a sandbox and its parts through their steps, in order.
type lifecycle struct {
	ctx   context.Context // see lifetime
	abort context.CancelCauseFunc
	trace func(step string)

	box      box
	console  *console.Console
	listing  *listing
	name     *claim
	command  clientkeeper.Command
	detach   bool
	recorder *recorder
	busy     func() bool // nil if only its terminal says whether it works

	// run sets these before it calls assemble.
	prepared chan struct{} // closed when the parts have been prepared
	running  chan struct{} // closed when the command has started

	parts    parts
	freezing sync.Mutex // orders suspend, resume and stop
}

// run returns when the sandbox is dead and its closing lines are noted. assemble makes the parts.
func (l *lifecycle) run(assemble func() (parts, error)) (status int, err error) {
	// A launch that follows one which was given up queues for the name, though a part may still be busy starting.
	context.AfterFunc(l.ctx, l.name.leave)
	l.prepared, l.running = make(chan struct{}), make(chan struct{})
	if l.parts, err = assemble(); err == nil {
		err = l.start()
	}
	if err != nil {
		err = cmp.Or(l.box.limitReached(), causeOf(l.ctx, err))
		return fail.ExitLazaret, errors.Join(err, l.end(fail.ExitLazaret, causeFrom(err), nil))
	}
	status, cause, err := l.await()
	var explanation []string
	switch {
	case cause == causeFrom(err) || cause == ending.Stopped():
	case err != nil:
		err = fail.New(l.name.name+" ended: "+cause.Text, cause.Hint)
	case cause.Hint != "":
		explanation = []string{l.name.name + " ended: " + cause.Text + "\n" + cause.Hint}
	}
	return status, errors.Join(err, l.end(status, cause, explanation))
}

// start brings the sandbox up. Whatever it leaves half made, end and the teardown clear away.
func (l *lifecycle) start() error {
	if err := l.listing.publish(); err != nil {
		return err
	}
	l.trace("registered")
	if err := l.parts.attempt(l.ctx, prepareStep, l.abort, l.trace); err != nil {
		return err
	}
	close(l.prepared)
	if err := l.box.boot(l.ctx, l.abort); err != nil {
		return err
	}
	l.trace("init connected")
	// Until here the sandbox holds only our init, which runs nothing by itself.
	if err := l.parts.attempt(l.ctx, readyStep, l.abort, l.trace); err != nil {
		return err
	}
	if err := l.recorder.begin(l.ctx, l.listing.current()); err != nil {
		return err
	}
	l.console.KeepOutput(l.recorder.log())
	l.listing.setState(manifest.Running)
	err := l.console.Start(l.name.name, l.detach, func() (*console.Session, []*os.File, error) {
		return l.box.startMain(l.command)
	})
	if err != nil {
		return err
	}
	l.trace("command started")
	close(l.running)
	go l.console.WatchActivity(l.ctx, l.busy, func(activity string) {
		_ = l.listing.update(func(m *manifest.Manifest) { m.Activity = activity }) // the next change tries again
	})
	l.parts.started(l.ctx)
	return nil
}

// await returns when the command has ended and its work is collected.
func (l *lifecycle) await() (status int, cause ending.Cause, err error) {
	main := l.console.Main()
	shrink := time.AfterFunc(time.Second, settle)
	defer shrink.Stop()
	interrupted := false
	select {
	case <-main.Ended():
	case <-l.ctx.Done():
		interrupted = true
	}
	endedAt := time.Now()
	l.trace("command ended")

	request := stopRequest{unix.SIGTERM}
	errors.As(context.Cause(l.ctx), &request)
	// The human froze a suspended sandbox for a reason: it does not run again.
	wasSuspended := l.beginStopping()
	responsive := !wasSuspended && main.Stop(request.signal)
	stoppedAt := time.Now()
	limitReached := sync.OnceValue(l.box.limitReached)
	canCollect := responsive
	if !responsive && !wasSuspended && limitReached() != nil {
		canCollect = l.box.revive() == nil
	}
	if canCollect {
		l.parts.finish(context.Background())
		l.trace("work collected")
	}
	if why := context.Cause(l.ctx); why != nil && !errors.As(why, &stopRequest{}) {
		status, err = fail.ExitLazaret, why
	} else if responsive {
		status = main.Status()
	} else {
		status = ending.Killed
	}
	var limit error
	if status != 0 {
		limit = limitReached()
	}
	// The kernel may kill the command a moment before the rest. The limit has ended it all the same.
	if limit != nil && status == ending.Killed {
		status, err = fail.ExitLazaret, limit
	}
	cause = ending.Of(l.recorder.askMachine(ownFacts(status, err, limit, interrupted)))
	if cause.Outside {
		l.console.Forget(endedAt.Add(-lastWords), stoppedAt)
	}
	return status, cause, err
}

// beginStopping turns new viewers away, and lets the next launch queue for the name.
func (l *lifecycle) beginStopping() (wasSuspended bool) {
	l.freezing.Lock()
	defer l.freezing.Unlock()
	wasSuspended = l.listing.state() == manifest.Suspended
	l.console.Close()
	l.listing.setState(manifest.Stopping)
	l.name.leave()
	return wasSuspended
}

// end kills the sandbox, has the parts report, records the outcome, and gives up the name.
func (l *lifecycle) end(status int, cause ending.Cause, explanation []string) error {
	l.abort(stopRequest{unix.SIGTERM})
	l.beginStopping()
	err := l.box.kill()
	l.trace("sandbox dead")
	for _, line := range l.parts.report(cause.Outside) {
		l.console.Note(line)
	}
	l.console.Flush()
	l.recorder.record.Report = l.console.Report()
	if err := l.console.CloseLog(); err != nil {
		l.console.Note("warning: some of the output is missing from the log: " + err.Error())
	}
	l.trace("report made")
	lines, watched := l.console.Closing()
	l.recorder.end(status, cause, lines, watched)
	for _, line := range explanation {
		l.console.Note(line)
	}
	l.listing.withdraw()
	l.name.release()
	l.recorder.release()
	return err
}

// settle gives back the memory that the launch took. From then on little is allocated, but at Go's usual pace the
// watches' garbage would grow to 4 MB between two collections.
func settle() {
	const growthPercent = 20
	debug.SetGCPercent(growthPercent)
	debug.FreeOSMemory()
}
