package keeper

import (
	"context"
	"errors"
	"path/filepath"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/journal"
	"lazaret/lazaret-launch/internal/persist"
	"lazaret/lazaret-launch/internal/runtime"
	"lazaret/lazaret-launch/internal/runtime/stage"
)

// layersPart gives the sandbox its profile's persistent directories, and its own.
type layersPart struct {
	noSteps
	launch
	stage   *stage.Stage
	journal *journal.Journal
	note    func(line string)
	abort   func(error)

	lease *persist.Lease // nil unless prepare succeeded
}

func storage(r journal.Record, tools runtime.Tools) persist.Profile {
	return persist.Profile{DataRoot: r.DataRoot, Name: r.Profile, Dir: r.ProfileDir, Tools: tools.Tools}
}

func (p *layersPart) request() (r persist.Request, err error) {
	r = persist.RequestFor(p.plan, p.image, p.projectKey)
	r.ID, r.Name, r.Own, r.Stage, r.Detach = p.id, p.name, p.own, p.stage, p.tools.Limits.Detach
	r.Private = r.Private || p.scratch != "" && p.plan.Project != "" // whatever the scope, it leaves nothing
	r.Kept, r.Whole = p.setup.Kept(), p.runsSetup()
	r.Result, r.ResultFits = p.setup.Beneath()
	r.Driver, err = persist.Wish()
	return r, err
}

func (p *layersPart) prepare(context.Context) error {
	request, err := p.request()
	if err != nil {
		return err
	}
	profile := storage(p.journal.Record(), p.tools)
	profile.Merger = persist.Confined(p.dirs)
	// Not the sandbox's context: Podman does not clean up after being killed.
	p.lease, err = profile.Acquire(context.Background(), request)
	if err != nil {
		return err
	}
	p.lease.Watch(p.abort)
	for _, line := range p.lease.Notes {
		p.note(line)
	}
	var errs []error
	for _, mount := range p.lease.Mounts {
		errs = append(errs, p.stage.Add(mount))
	}
	for name, script := range p.lease.Turns.Programs {
		errs = append(errs, p.stage.ShareProgram(name, []byte(script)))
	}
	for path, text := range p.lease.Turns.Files {
		errs = append(errs, p.stage.AddFile(path, []byte(text)))
	}
	return errors.Join(errs...)
}

// expectMounts is told of all the sandbox's mounts, just before it boots.
func (p *layersPart) expectMounts(mounts []plan.Mount) error {
	targets := []string{hostPathLink(p.plan)}
	for _, mount := range mounts {
		targets = append(targets, mount.Target)
		if mount.Target == plan.Workspace {
			if err := p.checkWorkspace(mount); err != nil {
				return err
			}
		}
	}
	return p.lease.ExpectMounts(targets)
}

func (p *layersPart) checkWorkspace(staged plan.Mount) error {
	root, err := p.stage.Root().OpenRoot(filepath.Base(staged.Source))
	if err != nil {
		return err
	}
	defer root.Close()
	return p.lease.CheckWorkspace(root)
}

// report gives the lease up before the launcher returns, so that the user's next command finds the profile idle.
func (p *layersPart) report() []string {
	if p.lease == nil {
		return nil
	}
	defer p.lease.Release()
	for _, mount := range p.lease.Mounts {
		_ = p.stage.Withdraw(mount.Target) // the teardown reports a layer that stays mounted
	}
	return p.lease.Closing()
}

func undoLayers(r journal.Record, tools runtime.Tools) error {
	return storage(r, tools).Reap(context.Background())
}
