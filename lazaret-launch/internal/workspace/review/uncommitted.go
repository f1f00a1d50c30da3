package review

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/lazaret-launch/internal/workspace/shadow"
)

// scratchTarget is where an inspecting sandbox has our git directories.
const scratchTarget = "/review"

// leftovers is what a workspace holds beyond the commit that the agent stands on.
type leftovers struct {
	spans        []span
	repositories []string // made by the agent; git does not look into them
	unread       []string // a line for each file that was too large to compare
	files        fileChanges
}

// snapshot is the work on one repository of the workspace.
type snapshot struct {
	repo     *shadow.Repo
	head     string
	suspects []string
	name     string // of its git directory in the scratch directory
}

// uncommitted takes a snapshot of a workspace. If any file may differ, git compares it in an inspecting sandbox.
// That lives until Close, since the spans read through it.
func (r *Review) uncommitted(ctx context.Context, s *shadow.Shadow) (leftovers, error) {
	var left leftovers
	var snapshots []snapshot
	for i, repo := range s.Repos {
		head, err := standsOn(ctx, s, repo)
		if err != nil {
			return left, err
		}
		found, err := r.findSuspects(ctx, s, repo, head)
		if err != nil {
			return left, err
		}
		left.repositories = append(left.repositories, found.repositories...)
		left.unread = append(left.unread, found.unread...)
		if len(found.files) > 0 {
			snapshots = append(snapshots, snapshot{repo, head, found.files, strconv.Itoa(i)})
		}
	}
	if len(snapshots) == 0 {
		return left, nil
	}
	prefix, err := r.inspectSnapshots(ctx, s, snapshots)
	if err != nil {
		return left, err
	}
	for _, shot := range snapshots {
		changed, err := shot.take(ctx, prefix)
		if err != nil {
			return left, err
		}
		if len(changed.changes) > 0 {
			left.spans = append(left.spans, changed)
		}
	}
	return left, nil
}

// standsOn returns the agent's last commit that the host has, or "".
func standsOn(ctx context.Context, s *shadow.Shadow, repo *shadow.Repo) (string, error) {
	_, head := s.Head(repo)
	candidates := []string{head, repo.Published[s.Names().Branch()], repo.Base}
	commits, err := repo.Host.Commits(ctx, slices.DeleteFunc(candidates, func(id string) bool { return id == "" }))
	head = cmp.Or(commits...)
	if s.Mode == shadow.InPlace && (head == "" || repo.Host.Contains(ctx, repo.Host.Head, head)) {
		return repo.Host.Head, err
	}
	return head, err
}

func (r *Review) inspectSnapshots(ctx context.Context, s *shadow.Shadow, snapshots []snapshot) ([]string, error) {
	dir, err := os.MkdirTemp(r.scratch, "git-")
	if err != nil {
		return nil, err
	}
	scratch, err := hostiledir.Open(dir)
	if err != nil {
		return nil, err
	}
	defer scratch.Release()
	mounts := []plan.Mount{
		{Source: s.Files(), Target: plan.Workspace, ReadOnly: true},
		{Source: dir, Target: scratchTarget},
	}
	for _, shot := range snapshots {
		stores, err := shot.prepare(ctx, s, scratch)
		if err != nil {
			return nil, err
		}
		mounts = append(mounts, stores...)
	}
	prefix, stop, err := r.Inspect(mounts, nil)
	if err == nil {
		r.cleanUp = append(r.cleanUp, stop)
	}
	return prefix, err
}

// prepare makes a git directory whose index holds the agent's last commit.
func (shot snapshot) prepare(ctx context.Context, s *shadow.Shadow, scratch hostiledir.Dir) ([]plan.Mount, error) {
	host := shot.repo.Host
	stores, err := s.Borrow(shot.repo, scratch, shot.name, nil)
	if err != nil {
		return nil, err
	}
	const ownConfig = "[core]\n\tuntrackedCache = false\n\tsplitIndex = false\n\tsparseCheckout = false\n"
	attributes, _ := scratch.Read(shot.name+"/info/attributes", 1<<20) // most repositories have none
	if err := errors.Join(
		scratch.MakeDir(shot.name+"/refs"),
		scratch.Put(shot.name+"/HEAD", "ref: refs/heads/review\n"),
		scratch.Put(shot.name+"/config", shadow.Config(host.Config)+ownConfig),
		// Or the agent could mark a file as not to be shown.
		scratch.Put(shot.name+"/info/attributes", attributes+"\n* !diff\n"),
	); err != nil {
		return nil, err
	}
	git := host.Index(path.Join(scratch.Name(), shot.name, "index")).Set("index.sparse=false")
	_, err = git.Run(ctx, "read-tree", cmp.Or(shot.head, "--empty"))
	return stores, err
}

// take avoids `git add`, which would run git inside repositories that the agent made, and obey its ignore rules.
func (shot snapshot) take(ctx context.Context, prefix []string) (span, error) {
	top := path.Join(plan.Workspace, shot.repo.Path)
	git := hostgit.Inside(prefix, "-C", top, "--work-tree="+top, "--git-dir="+path.Join(scratchTarget, shot.name))
	names := strings.Join(shot.suspects, "\x00") + "\x00"
	_, err := git.Input(names).Run(ctx, "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
	if err != nil {
		return span{}, err
	}
	tree, err := git.Line(ctx, "write-tree", "--missing-ok")
	if err != nil || !hostgit.IsID(tree) {
		return span{}, cmp.Or(err, errors.New("git write-tree gave no tree"))
	}
	return newSpan(ctx, shot.repo, git, shot.head, tree)
}
