package keeper

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"lazaret/internal/escape"
	"lazaret/internal/plan"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/journal"
	"lazaret/lazaret-launch/internal/journal/unread"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/persist"
	"lazaret/lazaret-launch/internal/proto/keeperwork"
	"lazaret/lazaret-launch/internal/runtime/stage"
	"lazaret/lazaret-launch/internal/setup/prepared"
)

// workspacePart has a lazaret-work supply /workspace and everything under it.
type workspacePart struct {
	launch     keeperwork.Launch
	projectKey string
	stage      *stage.Stage
	life       *lifecycle
	usable     chan struct{} // closed once the worker may run git inside, which is before the command starts

	worker *worker      // nil unless prepare has run and there is a project
	mounts []plan.Mount // what the worker answered to Prepare
}

func newWorkspace(l launch, s *stage.Stage, life *lifecycle) *workspacePart {
	p := l.plan
	p.Env, p.Egress, p.Services = nil, plan.Egress{}, nil // any of them may hold a secret
	p.DataRoot = l.storage()
	work := keeperwork.Launch{
		Dirs: l.dirs, Plan: p, ID: l.id, Name: l.name, Purpose: l.purpose, Began: l.began, Commit: l.commit,
		IsAgents: l.scratch != "" && l.purpose != plan.ForCache, Lasting: l.plan.DataRoot,
	}
	if l.scratch != "" {
		work.Purpose = plan.ForCache
	}
	if p.Branch {
		work.Made = l.setup.Made()
	}
	return &workspacePart{launch: work, projectKey: l.projectKey, stage: s, life: life, usable: make(chan struct{})}
}

func (w *workspacePart) prepare(ctx context.Context) (err error) {
	if w.launch.Plan.Project == "" {
		return nil
	}
	if w.worker, err = startWorker(w.launch.Dirs); err != nil {
		return err
	}
	go func() {
		if err := w.worker.Wait(); err != nil {
			w.life.abort(fmt.Errorf("%s ended unexpectedly (%w)", keeperwork.Program, err))
		}
	}()
	// This call is never closed, since the save for undo goes on while gVisor boots.
	preparing, err := w.worker.begin(ctx, keeperwork.Call{Step: keeperwork.Prepare, Launch: &w.launch})
	if err != nil {
		return err
	}
	layout, err := preparing.next()
	if err != nil {
		return err
	}
	w.mounts = layout.Mounts
	setBranch := func(m *manifest.Manifest) { m.Branch, m.ProjectKey = layout.Branch, w.projectKey }
	return errors.Join(w.apply(layout), w.shareRemover(), w.life.listing.update(setBranch))
}

// shareRemover lets rm -r empty the sandbox's own directories and views in the workspace.
func (w *workspacePart) shareRemover() error {
	targets := slices.Clone(w.launch.Plan.SandboxDirs)
	for _, mount := range w.mounts {
		if mount.View != "" {
			targets = append(targets, mount.Target)
		}
	}
	mounts := plan.InWorkspace(targets)
	if len(mounts) == 0 {
		return nil
	}
	return w.stage.ShareProgram("bin/rm", prepared.Remover(plan.Workspace, mounts))
}

// apply does what a reply asks of the keeper.
func (w *workspacePart) apply(reply keeperwork.Reply) error {
	var errs []error
	for _, mount := range reply.Mounts {
		errs = append(errs, addMount(w.stage, mount, w.life.console.Note))
	}
	for _, file := range reply.Share {
		errs = append(errs, w.stage.Share(file.Name, []byte(file.Content)))
	}
	for _, file := range reply.Generated {
		errs = append(errs, w.stage.AddFile(file.Name, []byte(file.Content)))
	}
	for _, line := range reply.Lines {
		w.life.console.Note(line)
	}
	if reply.Suspend != "" {
		errs = append(errs, w.life.suspendFor(reply.Suspend))
	}
	return errors.Join(errs...)
}

// addMount falls back on a read-only mount for a view that cannot be had, which protects the user's files as well.
func addMount(s *stage.Stage, m plan.Mount, note func(line string)) error {
	if m.View == "" {
		return s.Add(m)
	}
	err := persist.MountView(s, m)
	if err == nil {
		return nil
	}
	note("warning: " + escape.Text(m.Target) + " is read-only, for want of an overlay: " + escape.Text(err.Error()))
	return s.Add(plan.Mount{Source: m.Source, Target: m.Target, ReadOnly: true})
}

func (w *workspacePart) ready(ctx context.Context) error {
	close(w.usable)
	if w.worker == nil {
		return nil
	}
	reply, err := w.worker.call(ctx, keeperwork.Call{Step: keeperwork.Ready})
	return errors.Join(err, w.apply(reply))
}

// started waits for the first reply, so that finish cannot overtake the watch.
func (w *workspacePart) started(ctx context.Context) {
	if w.worker == nil {
		return
	}
	watching, err := w.worker.begin(ctx, keeperwork.Call{Step: keeperwork.Watch})
	if err != nil {
		return // the worker's end stops the sandbox
	}
	reply, err := watching.next()
	go func() {
		for ; err == nil; reply, err = watching.next() {
			_ = w.apply(reply) // the sandbox keeps the config that it had
		}
	}()
}

func (w *workspacePart) finish(ctx context.Context) {
	if w.worker == nil {
		return
	}
	_, _ = w.worker.call(ctx, keeperwork.Call{Step: keeperwork.Finish}) // report says what did not arrive
}

// report has a new worker make the exit scan if this one has died.
func (w *workspacePart) report() []string {
	if w.worker == nil {
		return nil
	}
	reply, err := w.worker.call(context.Background(), keeperwork.Call{Step: keeperwork.Close})
	if err == nil {
		return reply.Lines
	}
	lines, _ := callOnce(keeperwork.Recover, w.launch) // the teardown tries again
	return lines
}

func (w *workspacePart) release() {
	if w.worker != nil {
		_ = w.worker.End()
	}
}

// undoWorkspace starts a worker only if the exit scan is still to be made.
func undoWorkspace(d dirs.Dirs, r journal.Record) error {
	if _, err := os.Lstat(filepath.Join(r.Dirs.PendingScans(), r.ID)); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	r.Dirs.Bin = d.Bin // a dead keeper's may have moved
	launch := keeperwork.Launch{Dirs: r.Dirs, ID: r.ID, Plan: plan.Plan{Project: r.Project}}
	lines, err := callOnce(keeperwork.Recover, launch)
	if len(lines) > 0 {
		heading := fmt.Sprintf("%s, in %s, was killed", r.Name, r.Project)
		unread.Keep(r.Dirs, r.ID, append([]string{heading}, lines...)...)
	}
	return err
}

func resumeScans(d dirs.Dirs) error {
	lines, err := callOnce(keeperwork.Rescan, keeperwork.Launch{Dirs: d})
	if len(lines) > 0 {
		unread.Keep(d, string(order.Rescan), lines...)
	}
	return err
}
