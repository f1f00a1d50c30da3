package workverb

import (
	"path/filepath"
	"slices"

	"lazaret/lazaret-launch/internal/stored"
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
