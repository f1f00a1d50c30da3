package main

import (
	"slices"

	"lazaret/internal/fail"
	"lazaret/internal/state/manifest"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/live"
	"lazaret/lazaret-launch/internal/workspace/identity"
)

// find returns the running sandbox that a verb names.
func (a *app) find(name string) (manifest.Manifest, error) {
	m, err := live.Find(a.dirs.Run, name)
	if err == nil {
		err = a.admit(m)
	}
	if err != nil {
		return manifest.Manifest{}, err
	}
	return m, nil
}

// admit lets a name mean another project's sandbox only if this project has none of its own, and then says whose it is.
// It reads no settings, so a mistake in them keeps no sandbox from being stopped.
func (a *app) admit(m manifest.Manifest) error {
	records, _ := outcome.Named(a.dirs.State, m.Name) // ps -a reports a damaged one
	meant := outcome.Record{Name: m.Name, Project: m.Project}
	if at := slices.IndexFunc(records, func(r outcome.Record) bool { return r.ProjectKey == m.ProjectKey }); at >= 0 {
		meant = records[at]
	}
	if a.isHere(meant) {
		return nil
	}
	if slices.ContainsFunc(a.ownRecords(records), a.isHere) {
		return fail.New("no sandbox named "+m.Name+" is running in this project",
			"the one that runs is of "+whereIs(meant)+"; if you mean that one, run this there")
	}
	a.tellWhose(meant)
	return nil
}

// isHere reports whether a record is of the current project. The path counts only if that is all there is to go by.
func (a *app) isHere(r outcome.Record) bool {
	root, err := a.project()
	if err != nil {
		return false
	}
	if r.ProjectKey != "" {
		if project, known := identity.Find(r.DataRoot, root); known {
			return project.Key == r.ProjectKey
		}
	}
	_, hasIdentity := projectOf(r)
	return !hasIdentity && r.Project == root
}

func projectOf(r outcome.Record) (identity.Project, bool) {
	if r.ProjectKey == "" {
		return identity.Project{}, false
	}
	return identity.WithKey(r.DataRoot, r.ProjectKey)
}

func whereIs(r outcome.Record) string {
	project, known := projectOf(r)
	switch {
	case !known:
		return r.Project
	case project.Gone():
		return "the project that was in " + project.Root
	}
	return project.Root
}

// tellWhose names the project of a sandbox that is not this project's, once.
func (a *app) tellWhose(r outcome.Record) {
	if r.Project != "" && !slices.Contains(a.toldWhose, r.Name) && !a.isHere(r) {
		a.toldWhose = append(a.toldWhose, r.Name)
		cli.Tell(r.Name + " is the sandbox of " + whereIs(r))
	}
}
