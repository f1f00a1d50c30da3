package keeper

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/runtime/limits"
	"lazaret/lazaret-launch/internal/stored/room"
)

// limitsPart watches the sandbox's memory and disks, and ends it at once when it reaches a limit.
type limitsPart struct {
	noSteps
	launch
	warnings []string // from entering the scope
	listing  *listing
	note     func(line string)
	abort    func(error)

	disks    *limits.Disks // nil until ready
	watching sync.WaitGroup
}

// othersMemory returns what each other sandbox last reported.
func (l launch) othersMemory() []int64 {
	var amounts []int64
	for _, m := range clientkeeper.Live(l.dirs.Run) {
		if m.ID != l.id {
			amounts = append(amounts, m.Memory)
		}
	}
	return amounts
}

// writableDirs are the host's directories in which a sandbox can take up space.
func writableDirs(p plan.Plan) []string {
	dirs := []string{p.DataRoot}
	if !p.Branch {
		dirs = append(dirs, p.Project)
	}
	return append(dirs, writableVolumes(p)...)
}

// ready starts to watch, since services and the project's set-up run before the command.
func (p *limitsPart) ready(ctx context.Context) error {
	disks, warnings, err := p.tools.Limits.OpenDisks(writableDirs(p.plan), p.freeUp)
	if err != nil {
		return err
	}
	p.disks = disks
	for _, line := range append(p.warnings, warnings...) {
		p.note(line)
	}
	disks.Mark()
	p.watching.Go(func() { p.end(disks.Watch(ctx)) })
	p.watching.Go(func() { p.end(p.tools.Limits.WatchMemory(ctx, p.publishMemory, p.othersMemory)) })
	return nil
}

// freeUp deletes discarded sandboxes before the disk's reserve costs one that is working.
func (p *limitsPart) freeUp(dir string, wanted int64) {
	if err := room.Make(p.dirs, dir, wanted, p.note); err != nil {
		p.note("warning: " + err.Error())
	}
}

func (p *limitsPart) started(context.Context) {
	p.tools.Limits.Widen()
	p.tools.Limits.MakeExpendable()
}

func (p *limitsPart) publishMemory(bytes int64) {
	_ = p.listing.update(func(m *manifest.Manifest) { m.Memory = bytes }) // the next change tries again
}

// end gives no grace: a writer would use it to take the reserve, and a hog is in no state to answer.
func (p *limitsPart) end(reached error) {
	if reached == nil {
		return
	}
	p.tools.Limits.SetCause(reached)
	p.abort(reached)
	p.tools.Limits.Kill()
}

func (p *limitsPart) release() {
	p.watching.Wait()
	if p.disks != nil {
		p.disks.Close()
	}
}

// limitBuild runs a build, and cancels it when it reaches a limit. Its writers come and go, so it is charged with all
// that goes from the disk of the home directory, where Podman keeps its images.
func limitBuild(ctx context.Context, l launch, build func(context.Context) error) error {
	scope := l.tools.Limits
	disks, _, err := scope.OpenDisks([]string{l.dirs.Home, l.dirs.Cache}, nil)
	if err != nil {
		return err
	}
	defer disks.Close()
	disks.ChargeAll()

	watches, ctx := errgroup.WithContext(ctx)
	ctx, done := context.WithCancel(ctx)
	watches.Go(func() error { return disks.Watch(ctx) })
	watches.Go(func() error { return scope.WatchMemory(ctx, func(int64) {}, l.othersMemory) })
	err = build(ctx)
	done()
	if reached := cmp.Or(watches.Wait(), scope.Cause()); err != nil && reached != nil {
		return fmt.Errorf("the build was ended: %w", reached)
	}
	return err
}
