package shadow

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"lazaret/lazaret-launch/internal/workspace/hostgit"
)

// countUncommitted counts the lines of the sandbox's `git status`. Looking at a file is slow under gVisor, so git is
// asked only about the paths that may differ, unless they are too many or cannot be found.
func (s *Shadow) countUncommitted(ctx context.Context, prefix []string) (int, error) {
	git := s.gitOnFiles(prefix, s.Repos[0])
	if paths, err := s.mayDiffer(ctx, git); err == nil && len(paths) <= maxTouched {
		if len(paths) == 0 {
			return 0, nil
		}
		return countStatus(ctx, git, paths...)
	}
	return countStatus(ctx, git)
}

// mayDiffer lists the paths at which the base, the private HEAD, the private index and the files are not surely alike.
func (s *Shadow) mayDiffer(ctx context.Context, git hostgit.Git) ([]string, error) {
	top := s.Repos[0]
	_, head := s.Head(top)
	commits := slices.Compact([]string{top.Base, head})
	staged := make([]string, len(commits))
	var asking errgroup.Group
	for i, commit := range commits {
		asking.Go(func() (err error) {
			staged[i], err = bounded(ctx, git,
				"diff-index", "--cached", "--name-only", "-z", "--no-renames", "--ignore-submodules=none", commit, "--")
			return err
		})
	}
	var paths []string
	asking.Go(func() (err error) {
		paths, err = s.touchedPaths(ctx)
		return err
	})
	err := asking.Wait()
	paths = append(paths, strings.FieldsFunc(strings.Join(staged, ""), func(r rune) bool { return r == 0 })...)
	slices.Sort(paths)
	return slices.Compact(paths), err
}

func countStatus(ctx context.Context, git hostgit.Git, paths ...string) (int, error) {
	args := []string{
		"status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=none", "--",
	}
	for _, name := range paths {
		args = append(args, ":(literal)"+name)
	}
	listing, err := bounded(ctx, git, args...)
	return strings.Count(listing, "\x00"), err
}
