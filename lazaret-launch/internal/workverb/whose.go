package workverb

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/live"
	"lazaret/lazaret-launch/internal/stored"
	"lazaret/lazaret-launch/internal/workspace/identity"
	"lazaret/lazaret-launch/internal/workspace/shadow"
)

func (s scene) here() stored.Project { return stored.At(s.Dirs.State, s.DataRoot, s.Project) }

// reachable lists the projects whose sandboxes a name may mean, the likeliest first. Without --project that is the
// current one, and the worktrees that have been removed from its repository.
func (s scene) reachable(dir string) ([]stored.Project, error) {
	here := s.here()
	isMeant := func(p stored.Project) bool {
		_, isRemoved := p.WasWorktreeOf(here.Project)
		return isRemoved && p.Gone()
	}
	if dir != "" {
		root, err := filepath.Abs(dir)
		if err != nil {
			return nil, err
		}
		if resolved, err := filepath.EvalSymlinks(root); err == nil {
			root = resolved
		}
		here = stored.At(s.Dirs.State, s.DataRoot, root)
		isMeant = func(p stored.Project) bool { return p.Root == root }
	}
	others := slices.DeleteFunc(here.Others(), func(p stored.Project) bool { return !isMeant(p) })
	return append([]stored.Project{here}, others...), nil
}

// isDiscarded reports whether a project has a sandbox of this name that can be restored.
func isDiscarded(p stored.Project, name string) bool {
	all, _ := p.Discarded() // restore names a damaged one
	return slices.ContainsFunc(all, func(d stored.Discarded) bool { return d.Name == name })
}

// explainWork returns an error if the work of name cannot be read, or is not the current project's any more.
func (s scene) explainWork(name string) error {
	here := s.here()
	if _, err := here.Work(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if here.Has(name) {
		return nil
	}
	return explainAbsence(here, name)
}

// explainDamage names the records of projects that cannot be read, if one of them may be this project's.
func explainDamage(p stored.Project) error {
	if p.Key != "" {
		return nil
	}
	return identity.Damage(p.DataRoot)
}

// explainAbsence says what has become of a sandbox that a project does not have, or returns nil if nothing is known.
func explainAbsence(p stored.Project, name string) error {
	if err := explainDamage(p); err != nil {
		return err
	}
	var hints []string
	if isDiscarded(p, name) {
		hints = append(hints, "this project's was discarded; to bring it back: lazaret-launch restore "+name)
	}
	cause := noWork(p, name)
	for _, other := range p.Others() {
		if other.Has(name) && other.Gone() {
			cause += "; one worked in " + other.Root + ", which has gone"
			hints = append(hints, aboutGone(other, name)...)
		}
	}
	if len(hints) == 0 {
		return nil
	}
	return fail.New(cause, strings.Join(hints, "\n"))
}

func noWork(p stored.Project, name string) string {
	return "there is no work of a sandbox named " + name + " in " + p.Root
}

func aboutGone(p stored.Project, name string) []string {
	lines := []string{"if " + p.Root + " was moved, run this in its new place"}
	if store, err := shadow.PeekOf(p.Project, name); err == nil && store.Works[shadow.Checkout] != nil {
		lines = append(lines, "otherwise copy what you need from "+store.Tree()+" (but run no git or build there)")
	}
	return append(lines, "to drop it, run: lazaret-launch discard "+name+projectFlag(p))
}

func projectFlag(p stored.Project) string { return " --project " + escape.ShellWord(p.Root) }

// missing is the error for a name that a project does not have.
func missing(p stored.Project, name string) error {
	if err := explainAbsence(p, name); err != nil {
		return err
	}
	hint := "run this in the project where it was launched; `lazaret-launch ps -a` lists them"
	if names := p.Names(); len(names) > 0 {
		hint = "this project has: " + strings.Join(names, ", ")
	}
	return fail.New(noWork(p, name), hint)
}

// allowCopy lets files pass to and from another project's sandbox only from a place that is no project.
func allowCopy(here stored.Project, m manifest.Manifest) error {
	if live.IsOf(m, here.Project) {
		return nil
	}
	if _, err := os.Lstat(filepath.Join(here.Root, ".git")); err == nil || here.Key != "" {
		return fail.New(m.Name+" is a sandbox of another project, "+m.Project+", so nothing was copied",
			"if you mean that one, run this there")
	}
	cli.Tell(m.Name + " is the sandbox of " + m.Project)
	return nil
}
