package keeper

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/console"
	"lazaret/lazaret-launch/internal/journal/unread"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/runtime"
)

// keep sees one of the user's sandboxes through. It lets the launcher go as soon as nothing that the user can see is
// left to do, and tears down after that.
func keep(o order.Order, launcher *clientkeeper.Server) {
	ctx, abort := lifetime()
	user := console.New(launcher, func(signal unix.Signal) { abort(stopRequest{signal}) })
	trace := func(step string) {
		if o.Clock.On() {
			user.Note(o.Clock.Line(step))
		}
	}
	trace("keeper started")

	name, err := takeName(ctx, o, user.Note)
	if err != nil {
		user.End(fail.ExitLazaret, causeOf(ctx, err))
		return
	}
	box := newSandbox(o, name.name, trace)
	listed := box.firstManifest()
	if isNameless(o) {
		box.name = o.Name
	}
	if err := box.findStores(o); err != nil {
		name.leave()
		name.release()
		user.End(fail.ExitLazaret, err)
		return
	}
	listed.IsTrial = o.Purpose == plan.ForTrial
	defer user.Release()
	defer box.tearDown()
	life := &lifecycle{
		ctx: ctx, abort: abort, trace: trace,
		box: box, console: user, listing: newListing(o.Dirs.Run, listed), name: name,
		command: o.Command, detach: o.Task == order.Background,
		recorder: &recorder{
			launch: box.launch, background: o.Task == order.Background, isLook: o.Look,
			note: user.Note,
		},
	}
	if o.FromTask {
		life.busy = busyMeter(box.effort, time.Now)
	}
	status, err := life.run(func() (parts, error) { return assemble(box, life) })
	box.passScratchOn(status, err)
	if lines, heard := user.End(status, err); !heard && user.Main() != nil {
		keepUnread(box.launch, o, status, err, lines)
	}
	life.parts.release()
}

// takeName first clears away after dead keepers, whose sandboxes may still be running under the name.
func takeName(ctx context.Context, o order.Order, note func(string)) (*claim, error) {
	if err := teardown(o.Dirs, runtime.Tools{Tools: o.Tools}).Reap(o.Dirs); err != nil {
		note("warning: " + err.Error())
	}
	if isNameless(o) {
		return claimName(ctx, o.Dirs.Run, "", o.Name)
	}
	profile := o.Plan.Profile
	c, err := claimName(ctx, o.Dirs.Run, o.Name, profile)
	if err == nil && o.Name == "" && c.name != profile {
		note(fmt.Sprintf("%s is already running, so this sandbox is named %s", profile, c.name))
	}
	return c, err
}

// isNameless is true of a sandbox that works on a project and keeps nothing. Many may run under one Name.
func isNameless(o order.Order) bool { return o.Scratch != "" && o.Plan.Project != "" }

// causeOf prefers the reason why ctx ended to the failure that followed from it.
func causeOf(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// keepUnread leaves closing lines that nobody heard for the user's next command.
func keepUnread(l launch, o order.Order, status int, err error, lines []string) {
	if o.FromTask { // its record has them, and ten tasks' lines would bury the next command's own
		return
	}
	if err != nil && !errors.As(err, &stopRequest{}) {
		lines = append(lines, strings.TrimSpace(err.Error()+"\n"+fail.HintOf(err)))
	}
	failedUnseen := o.Task == order.Background && status != 0
	if len(lines) == 0 && !failedUnseen {
		return
	}
	heading := fmt.Sprintf("%s, in %s, ended with status %d while nobody was attached", l.name, l.plan.Project, status)
	unread.Keep(l.dirs, l.id, append([]string{heading}, lines...)...)
}
