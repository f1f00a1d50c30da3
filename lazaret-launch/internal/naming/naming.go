// Package naming says which sandbox a name on the command line means, among those of all projects.
package naming

import (
	"slices"

	"lazaret/internal/fail"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/manifest"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/live"
	"lazaret/lazaret-launch/internal/workspace/identity"
)

// Names looks names up from the current project.
type Names struct {
	Dirs     dirs.Dirs
	Project  func() (root string, err error)
	DataRoot func() (string, error)
	IsApart  bool // --config was given, which makes a world of its own

	toldWhose []string // the names of other projects' sandboxes that the user has been told of
}

// Find returns the running sandbox that a verb names.
func (n *Names) Find(name string) (manifest.Manifest, error) {
	m, err := live.Find(n.Dirs.Run, name)
	if err == nil {
		err = n.Admit(m)
	}
	if err != nil {
		return manifest.Manifest{}, err
	}
	return m, nil
}

// Admit lets a name mean another project's sandbox only if this project has none of its own, and then says whose it is.
// It reads no settings, so a mistake in them keeps no sandbox from being stopped.
func (n *Names) Admit(m manifest.Manifest) error {
	records, _ := outcome.Named(n.Dirs.State, m.Name) // ps -a reports a damaged one
	meant := recordOf(m, records)
	if n.IsHere(meant) {
		return nil
	}
	if slices.ContainsFunc(n.OwnRecords(records), n.IsHere) {
		return fail.New("no sandbox named "+m.Name+" is running in this project",
			"the one that runs is of "+whereIs(meant)+"; if you mean that one, run this there")
	}
	n.tellWhose(meant)
	return nil
}

// RunsHere is IsHere for a sandbox that runs.
func (n *Names) RunsHere(m manifest.Manifest) bool {
	records, _ := outcome.Named(n.Dirs.State, m.Name) // ps -a reports a damaged one
	return n.IsHere(recordOf(m, records))
}

// recordOf makes one up for a sandbox that has none yet.
func recordOf(m manifest.Manifest, named []outcome.Record) outcome.Record {
	if at := slices.IndexFunc(named, func(r outcome.Record) bool { return r.ProjectKey == m.ProjectKey }); at >= 0 {
		return named[at]
	}
	return outcome.Record{Name: m.Name, Project: m.Project}
}

// IsHere reports whether a record is of the current project. The path counts only if that is all there is to go by.
func (n *Names) IsHere(r outcome.Record) bool {
	root, err := n.Project()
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
func (n *Names) tellWhose(r outcome.Record) {
	if r.Project != "" && !slices.Contains(n.toldWhose, r.Name) && !n.IsHere(r) {
		n.toldWhose = append(n.toldWhose, r.Name)
		cli.Tell(r.Name + " is the sandbox of " + whereIs(r))
	}
}
