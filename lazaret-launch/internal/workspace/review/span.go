package review

import (
	"context"
	"path"
	"slices"
	"sync"

	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/shadow"
)

// span is the way from one tree to another in one repository.
type span struct {
	repo     *shadow.Repo
	git      hostgit.Git // can read both
	from, to string
	changes  []changes.Change
	tips     []string // the commits that bring it, if any do
	known    []string // further commits whose history is left out of its log
	squashed bool     // they stay behind, and only their result comes
}

func newSpan(ctx context.Context, repo *shadow.Repo, git hostgit.Git, from, to string) (s span, err error) {
	s = span{repo: repo, git: git, to: to}
	if s.from, err = changes.OrEmpty(ctx, git, from); err != nil {
		return s, err
	}
	s.changes, err = changes.Between(ctx, git, s.from, to)
	return s, err
}

// commitRange is what git log takes to list the span's commits. It passes over a from that is a tree.
func (s span) commitRange() []string {
	return slices.Concat([]string{"--ignore-missing"}, s.tips, []string{"--not", s.from}, s.known, []string{"--"})
}

// treeOf lists a commit once, however often it is asked for.
func (r *Review) treeOf(ctx context.Context, repo *shadow.Repo, commit string) (changes.Tree, error) {
	return r.startListing(ctx, repo, commit)()
}

// startListing returns at once. The function that it returns waits for the list.
func (r *Review) startListing(ctx context.Context, repo *shadow.Repo, commit string) func() (changes.Tree, error) {
	if r.trees[commit] == nil {
		list := sync.OnceValues(func() (changes.Tree, error) {
			return changes.ReadTree(ctx, repo.Host.Online(), commit)
		})
		await := func() { _, _ = list() }
		go await()
		r.trees[commit], r.cleanUp = list, append(r.cleanUp, await)
	}
	return r.trees[commit]
}

// headTree returns the files of the user's last commit in a repository.
func (r *Review) headTree(ctx context.Context, repo *shadow.Repo) (changes.Tree, error) {
	return r.treeOf(ctx, repo, repo.Host.Head)
}

func (r *Review) judge(ctx context.Context, repo *shadow.Repo) (changes.Judge, error) {
	tree, err := r.headTree(ctx, repo)
	if err != nil {
		return changes.Judge{}, err
	}
	return changes.NewJudge(ctx, repo.Host, r.Dirs.Home, tree)
}

// risks returns a line for each path that the host may act on unasked, and one for each that only the commits in
// between hold.
func (r *Review) risks(ctx context.Context, spans []span) (risky, passing []string, err error) {
	for _, s := range spans {
		judge, err := r.judge(ctx, s.repo)
		if err != nil {
			return nil, nil, err
		}
		judge.Uncommitted = len(s.tips) == 0
		lines, err := judge.Risks(ctx, s.git, s.repo.Path, s.changes)
		if err != nil {
			return nil, nil, err
		}
		risky = append(risky, lines...)
		if s.squashed {
			continue
		}
		way, err := s.git.History(ctx, s.tips, s.from)
		if err != nil {
			return nil, nil, err
		}
		past, err := judge.Past(ctx, s.git, s.repo.Path, way, s.from, s.tips...)
		if err != nil {
			return nil, nil, err
		}
		risky, passing = append(risky, past.Risky...), append(passing, past.Lines...)
	}
	slices.Sort(risky)
	return slices.Compact(risky), passing, nil
}

// submodule returns the checked-out submodule at name in parent, or nil.
func submodule(s *shadow.Shadow, parent *shadow.Repo, name string) *shadow.Repo {
	for _, repo := range s.Repos {
		if repo.Path == path.Join(parent.Path, name) {
			return repo
		}
	}
	return nil
}
