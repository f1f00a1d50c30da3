// Package review shows, merges and discards the work of one sandbox.
//
// Commits are read from the user's own repository, after the checked import. Until the user has agreed to a merge, git
// on the host sees no work tree: files are read here as plain bytes, and where git must read them, it does so inside a
// short-lived sandbox, with a git directory of our own. So nothing the agent wrote runs or changes the answer.
package review

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/lazaret-launch/internal/workspace/userside"
)

// Subject says whose work is meant, and gives the means to look at it.
type Subject struct {
	Dirs              dirs.Dirs
	DataRoot, Project string
	Name              string
	Running           bool // its keeper then holds the store, and has just been asked to import

	Inspect shadow.Inspector
	Tell    func(line string)
	// Exposed reports whether some sandbox is working on the project in place. Only Merge needs it.
	Exposed func() bool
}

// Review is an open Subject.
type Review struct {
	Subject
	Latest *shadow.Shadow // the work of the latest launch; nil in a plain folder

	store   *shadow.Store
	shadows []*shadow.Shadow // the work of each mode
	hosts   []*hostgit.Repo
	trees   map[string]func() (changes.Tree, error) // by commit
	scratch string
	cleanUp []func()
}

// Open finds the work, and fetches any commits that a stopped sandbox still holds.
func Open(ctx context.Context, subject Subject) (*Review, error) {
	hosts, err := userside.Hosts(ctx, subject.Dirs, subject.Project)
	if err != nil {
		return nil, err
	}
	if len(hosts) == 0 {
		return nil, fail.New(subject.Project+" is not a git repository, so a sandbox has no commits there",
			"run this in the project where the sandbox was launched")
	}
	if names := shadow.Names(subject.DataRoot, subject.Project); !slices.Contains(names, subject.Name) {
		hint := "run this in the project where it was launched"
		if len(names) > 0 {
			hint = "this project has: " + strings.Join(names, ", ")
		}
		return nil, fail.New("there is no work of a sandbox named "+subject.Name+" in "+subject.Project, hint)
	}
	r := &Review{Subject: subject, hosts: hosts, trees: map[string]func() (changes.Tree, error){}}
	if r.Running {
		r.store, err = shadow.Peek(r.DataRoot, r.Project, r.Name)
	} else {
		r.store, err = shadow.Take(r.DataRoot, r.Project, r.Name, storeWait)
	}
	if err != nil {
		return nil, err
	}
	r.cleanUp = append(r.cleanUp, r.store.Release)
	if err := r.load(ctx); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Review) load(ctx context.Context) error {
	for _, mode := range slices.Sorted(maps.Keys(r.store.Works)) {
		s, err := shadow.Load(r.store, mode, r.hosts)
		if err != nil {
			return err
		}
		r.cleanUp = append(r.cleanUp, s.Close)
		r.shadows = append(r.shadows, s)
		if mode == r.store.Mode {
			r.Latest = s
		}
	}
	if r.Latest == nil {
		return fail.New("the work of "+r.Name+" has just been discarded", "")
	}
	if err := r.makeScratch(r.store.Dir); err != nil {
		return err
	}
	if !r.Running && r.Latest.Behind() {
		if err := r.recover(ctx, r.Latest); err != nil {
			r.Tell("warning: some of the agent's work has not reached your repository: " + err.Error())
		}
	}
	return nil
}

func (r *Review) recover(ctx context.Context, s *shadow.Shadow) error {
	layout, err := s.Layout(nil)
	if err != nil {
		return err
	}
	prefix, stop, err := r.Inspect(layout.Mounts, layout.Files)
	if err != nil {
		return err
	}
	defer stop()
	if err := s.Import(ctx, prefix, true); err != nil {
		return err
	}
	return s.Unpin(ctx)
}

// Close ends any inspecting sandbox and gives up the store. It may be called again.
func (r *Review) Close() {
	for _, undo := range slices.Backward(r.cleanUp) {
		undo()
	}
	r.cleanUp = nil
}

// findItem returns the first item of a repository that has one of these refs. Its ID is "" if there is none.
func findItem(items []shadow.Item, repo *shadow.Repo, refs ...string) shadow.Item {
	for _, item := range items {
		if item.Repo == repo && slices.Contains(refs, item.Ref) {
			return item
		}
	}
	return shadow.Item{Repo: repo}
}

// choose returns the work that diff and merge act on: the named branch of the agent's, else its own branch, else, if
// that has nothing new, wherever it stands.
func (r *Review) choose(items []shadow.Item, branch string) (shadow.Item, error) {
	s := r.Latest
	top, names := s.Repos[0], s.Names()
	if branch != "" {
		full := "refs/heads/" + branch
		item := findItem(items, top, names.Remote(full), branch, full, "refs/remotes/"+branch, "refs/"+branch)
		if item.ID == "" {
			return item, fail.New(fmt.Sprintf("%s has made no branch called %s", r.Name, branch),
				"`lazaret-launch diff "+r.Name+"` lists its branches")
		}
		return item, nil
	}
	own, diverted := findItem(items, top, names.Branch()), findItem(items, top, names.Remote(names.Branch()))
	if diverted.ID != "" && top.Diverted && (diverted.Unmerged > 0 || own.Unmerged == 0) {
		own = diverted
	}
	if _, head := s.Head(top); own.Unmerged == 0 && head != own.ID {
		for _, item := range items {
			if item.Repo == top && item.ID == head && item.Unmerged > 0 {
				return item, nil
			}
		}
	}
	return own, nil
}

// mentionOthers tells of unmerged work that the result does not hold.
func (r *Review) mentionOthers(ctx context.Context, items []shadow.Item, res *result) {
	tips := append(res.asSeen().Tips, res.chosen.ID)
	var lines []string
	for _, item := range items {
		holds := func(tip string) bool { return item.Repo.Host.Contains(ctx, tip, item.ID) }
		if item.Repo.Path == "" && item.Unmerged > 0 && len(lines) < maxListed && !slices.ContainsFunc(tips, holds) {
			lines = append(lines, r.Latest.Describe(item))
		}
	}
	if len(lines) > 0 {
		r.Tell("there is more work of " + r.Name + "; give diff or merge a branch after the name:\n" +
			strings.Join(lines, "\n"))
	}
}
