package shadow

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/policy/risk"
)

// countUncommitted counts the lines of the sandbox's `git status`. Looking at a file is slow under gVisor, so git is
// asked only about the paths that may differ, unless they are too many or cannot be found.
// It leaves out the submodules in except.
func (s *Shadow) countUncommitted(ctx context.Context, prefix []string, except ...string) (int, error) {
	git := s.gitOnFiles(prefix, s.Repos[0])
	if paths, err := s.mayDiffer(ctx, git); err == nil && len(paths) <= maxTouched {
		if len(paths) == 0 {
			return 0, nil
		}
		return countStatus(ctx, git, paths, except)
	}
	return countStatus(ctx, git, nil, except)
}

// mayDiffer lists the paths at which the files, the private index and the private HEAD are not surely alike.
// It follows a chain: the files, Lazaret's own index, the base, the private index, the private HEAD.
func (s *Shadow) mayDiffer(ctx context.Context, git hostgit.Git) ([]string, error) {
	top := s.Repos[0]
	var touched, moved, sinceBase, staged []string
	var asking errgroup.Group
	compare := func(paths *[]string, git hostgit.Git, commit string) {
		asking.Go(func() error {
			list, err := changes.Staged(ctx, git, commit)
			for _, c := range list {
				*paths = append(*paths, c.Path)
			}
			return err
		})
	}
	asking.Go(func() (err error) {
		touched, err = s.touchedPaths(ctx)
		return err
	})
	compare(&moved, top.Host.Index(s.TrustedIndex(top)), top.Base) // startOver moves the base
	compare(&sinceBase, git, top.Base)
	if _, head := s.Head(top); head != top.Base {
		compare(&staged, git, head)
	}
	err := asking.Wait()
	paths := slices.Concat(touched, moved, sinceBase, staged)
	slices.Sort(paths)
	return slices.Compact(paths), err
}

func countStatus(ctx context.Context, git hostgit.Git, paths, except []string) (int, error) {
	args := []string{
		"status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=none", "--",
	}
	for _, name := range paths {
		args = append(args, ":(literal)"+name)
	}
	lines, err := git.Fields(ctx, args...)
	isLeftOut := func(line string) bool { return isCache(line) || slices.Contains(except, line[min(len(line), 3):]) }
	return len(slices.DeleteFunc(lines, isLeftOut)), err
}

// isCache takes a line of `git status`.
func isCache(line string) bool {
	name, untracked := strings.CutPrefix(line, "?? ")
	return untracked && risk.InCache(name)
}
