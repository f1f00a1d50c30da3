package settings

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/state/remembered"
	"lazaret/internal/state/trust"
	"lazaret/lazaret-launch/internal/config"
)

// CompletePlan is Config.Plan with what the state directory adds.
func (l *Layers) CompletePlan(profile string) (plan.Plan, error) {
	p, err := l.Plan(l.Host, profile)
	if err == nil {
		p.Branch = p.Branch || l.Host.Flags.Branch
		err = addEnvironment(l.Host.Dirs, &p)
	}
	if err == nil {
		p.Egress.Remembered, err = remembered.List(l.Host.Dirs.State, profile)
	}
	return p, err
}

// Plan returns the plan of a launch that is about to happen, and makes the directories that it lacks.
// l must have been loaded with AskOrRefuse.
func (r *Reader) Plan(l *Layers, profile string, flags config.Flags) (plan.Plan, error) {
	l.Host.Flags = flags
	if err := r.announceProject(); err != nil {
		return plan.Plan{}, err
	}
	p, err := l.CompletePlan(profile)
	if err != nil {
		return plan.Plan{}, err
	}
	if l.project != nil {
		if err := config.NoteApplied(r.Dirs.State, p, l.project); err != nil {
			return plan.Plan{}, err
		}
	}
	r.mentionEnvironment(l)
	err = r.commitTo(l, &p)
	return p, err
}

// commitTo does what must come before a plan is launched.
func (r *Reader) commitTo(l *Layers, p *plan.Plan) error {
	writable := []string{p.ProfileDir}
	if p.Project != "" {
		writable = append(writable, p.Project)
	}
	for _, volume := range p.Volumes {
		if !volume.ReadOnly {
			writable = append(writable, volume.Source)
		}
	}
	if err := r.Distrust(writable...); err != nil {
		return err
	}
	if err := l.watchNamed(); err != nil {
		return err
	}
	p.Warnings = append(l.Warnings, p.Warnings...)
	return config.MakeVolumes(*p)
}

// watchNamed reports a change to a --config file in a workspace. The file is read-only in the sandbox that uses it,
// but not in one that was launched without it.
func (l *Layers) watchNamed() error {
	resolved, err := filepath.EvalSymlinks(l.Named.Path)
	if l.Named.Path == "" || err != nil || !l.Host.WasWritable(resolved) {
		return nil //nolint:nilerr // a pipe has no path, and nothing to watch
	}
	store := trust.Named(l.Host.Dirs.State)
	last, known, err := store.Get(resolved)
	if err != nil || known && bytes.Equal(last, l.Named.Data) {
		return err
	}
	if known {
		l.Warnings = append(l.Warnings,
			fmt.Sprintf("%s has changed since its last launch, and lies where a sandbox can write; "+
				"if the change is not yours, stop this sandbox and read the file", l.Named.Path))
	}
	return store.Put(resolved, l.Named.Data)
}

// PlanAlone is the plan of a sandbox that has no project. No project's file is read for it.
func (r *Reader) PlanAlone(profile string, flags config.Flags) (plan.Plan, error) {
	l, err := r.Load(withoutProject)
	if err != nil {
		return plan.Plan{}, err
	}
	if !slices.Contains(l.Profiles(), profile) && slices.Contains(r.Profiles(), profile) {
		return plan.Plan{}, fail.New(
			"the profile "+profile+" is only in "+l.projectFile()+", which has no say in a login or an edit",
			"add [profiles."+profile+"], with its extends or image, to "+filepath.Join(r.Dirs.Config, config.UserFile))
	}
	l.Host.Flags = flags
	p, err := l.PlanAlone(l.Host, profile)
	if err != nil {
		return p, err
	}
	if p.Egress.Remembered, err = remembered.List(r.Dirs.State, profile); err != nil {
		return p, err
	}
	err = r.commitTo(l, &p)
	return p, err
}
