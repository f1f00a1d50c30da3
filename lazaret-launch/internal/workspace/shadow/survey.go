package shadow

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
)

// operationFiles exist in a git directory while a merge, a rebase or the like is open.
const operationFiles = `MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD BISECT_START rebase-merge rebase-apply sequencer`

func (s *Shadow) operationOpen(r *Repo) bool {
	return slices.ContainsFunc(strings.Fields(operationFiles), func(name string) bool {
		_, err := s.git.Lstat(r.in(name))
		return err == nil
	})
}

// midWork reports whether the private index or an open operation may borrow objects that no ref of the work holds.
func (s *Shadow) midWork(r *Repo) bool {
	return s.operationOpen(r) || r.PlainIndex != s.privateIndexStamp(r)
}

func (s *Shadow) privateIndexStamp(r *Repo) string {
	info, err := s.git.Lstat(r.in("index"))
	if err != nil {
		return "none"
	}
	stat, _ := info.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%d:%d:%d", stat.Ino, stat.Size, stat.Ctim.Nano())
}

// gitOnFiles is gitInside with the part's work tree. It runs none of the project's hooks.
func (s *Shadow) gitOnFiles(prefix []string, r *Repo) hostgit.Git {
	files := path.Join(plan.Workspace, r.Path)
	options := []string{"-C", files, "--git-dir=" + s.inside(r.Part), "--work-tree=" + files, "--no-optional-locks"}
	return hostgit.Inside(prefix, options...).AtMost(maxAnswer).
		Set("core.hooksPath=/dev/null", "core.fsmonitor=false", "submodule.recurse=false")
}

// Survey asks the sandbox's own git, as the sandbox ends, what is staged and how many files are not committed.
// The answers are the sandbox's word: they decide what stays pinned and what ps shows. Of what may be deleted, they
// decide only for its nested work trees.
func (s *Shadow) Survey(ctx context.Context, prefix []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, surveyTime)
	defer cancel()
	nested, ok := s.surveyNested(ctx, prefix)
	changed, clean := len(nested) > 0, false
	if s.Mode == Checkout && ok {
		if count, err := s.countUncommitted(ctx, prefix, nested...); err == nil {
			s.Work.Uncommitted, changed, clean = &count, true, count == 0
		}
	}
	for _, r := range s.Repos {
		stamp := s.privateIndexStamp(r)
		if stamp == r.PlainIndex {
			continue
		}
		changed = true
		if clean {
			r.PlainIndex, r.Staged = stamp, ""
		} else if s.surveyIndex(ctx, r, prefix) {
			r.PlainIndex = stamp
		}
	}
	if changed {
		_ = s.Store.save() // without it the figure is unknown, and more stays pinned
	}
}

// surveyIndex reports whether the private index holds nothing but HEAD's files and what the user had staged.
func (s *Shadow) surveyIndex(ctx context.Context, r *Repo, prefix []string) bool {
	_, head := s.Head(r)
	blobs, err := stagedBlobs(ctx, s.gitOnFiles(prefix, r), head)
	if err != nil {
		return false
	}
	users := map[string]bool{}
	for _, id := range r.usersBlobs {
		users[id] = true
	}
	err = s.holdBlobs(ctx, r, blobs)
	return err == nil && !slices.ContainsFunc(blobs, func(id string) bool { return !users[id] })
}

// stagedBlobs returns the ids that git's index has and the commit head does not.
func stagedBlobs(ctx context.Context, git hostgit.Git, head string) (ids []string, err error) {
	list, err := changes.Staged(ctx, git, head)
	for _, c := range list {
		if hostgit.IsID(c.New.ID) {
			ids = append(ids, c.New.ID)
		}
	}
	return ids, err
}
