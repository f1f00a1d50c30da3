package keeper

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"

	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/console"
	"lazaret/lazaret-launch/internal/runtime/stage"
	"lazaret/lazaret-launch/internal/setup/prepared"
	"lazaret/lazaret-launch/internal/setup/results"
)

// setupPart lets no command start on a stale set-up. In a set-up's own sandbox it keeps what the command wrote.
type setupPart struct {
	noSteps
	launch
	stage     *stage.Stage
	console   *console.Console
	layers    *layersPart
	workspace *workspacePart

	succeeded bool
}

func (l launch) runsSetup() bool {
	return l.purpose == plan.ForSetup || l.purpose == plan.ForCache
}

// admit completes the plan with the directories that a set-up has given the sandbox.
func (l *launch) admit(hasCheckout bool) (err error) {
	l.setup.Load()
	switch l.purpose {
	case plan.ForSetup:
		err = l.setup.Begin()
	case plan.ForAgent, plan.ForTrial:
		err = l.due(l.setup.Admit(hasCheckout))
	case plan.ForCache, plan.ForProfile:
	}
	l.plan.SandboxDirs = l.setup.Dirs()
	return err
}

// due puts what package prepared asks for into the launcher's terms.
func (l launch) due(err error) error {
	if errors.Is(err, prepared.ErrNew) || errors.Is(err, prepared.ErrStale) {
		return clientkeeper.SetupDue{Name: l.name, IsNew: errors.Is(err, prepared.ErrNew)}
	}
	return err
}

func (p *setupPart) arrivals() string { return filepath.Join(p.own.Root(), "arrivals") }

func (p *setupPart) prepare(context.Context) error {
	if !p.runsSetup() {
		return p.due(p.setup.Deliver(p.places()))
	}
	if err := errors.Join(p.own.Open(), os.RemoveAll(p.arrivals()), os.Mkdir(p.arrivals(), 0o700)); err != nil {
		return err
	}
	return p.stage.Add(plan.Mount{Source: p.arrivals(), Target: results.Arrivals})
}

func (p *setupPart) places() prepared.Places {
	sourceOf := func(target string) string {
		mounts := p.workspace.mounts
		at := slices.IndexFunc(mounts, func(m plan.Mount) bool { return m.Target == target && !m.ReadOnly })
		if at < 0 {
			return ""
		}
		return mounts[at].Source
	}
	return prepared.Places{Workspace: sourceOf(plan.Workspace), Git: sourceOf(path.Join(plan.Workspace, ".git"))}
}

// ready comes after the workspace's, which may move a private checkout.
func (p *setupPart) ready(context.Context) error {
	switch p.purpose {
	case plan.ForCache:
		return p.setup.Survey(p.places())
	case plan.ForSetup:
		return p.setup.CopyModules(p.places())
	default:
		return p.due(p.setup.Complete(p.places()))
	}
}

func (p *setupPart) finish(context.Context) {
	p.succeeded = p.runsSetup() && p.console.Main().Status() == 0
}

// report comes after those of the parts that hold what the command wrote.
func (p *setupPart) report() []string {
	if !p.succeeded {
		return nil
	}
	lease := p.layers.lease
	kept, err := lease.KeepNew(p.arrivals())
	if err == nil && p.purpose == plan.ForCache {
		err = p.setup.Harvest(p.places(), p.scratch, p.commit, kept, lease.MoveTo)
	} else if err == nil {
		err = p.setup.Finish(p.places(), kept)
	}
	if err != nil {
		return []string{"cannot keep what the set-up wrote: " + err.Error()}
	}
	return nil
}
