package review

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/shadow"
)

// Loss is what a discard would drop that the user has nowhere else.
type Loss struct {
	Lines []string
	items []shadow.Item
	spans []span // uncommitted, in the private checkout
}

func (l *Loss) add(line string) { l.Lines = append(l.Lines, line) }

// Loss looks at both modes' work.
func (r *Review) Loss(ctx context.Context) (Loss, error) {
	var loss Loss
	items, err := r.shadows[0].Items(ctx)
	if err != nil {
		return loss, err
	}
	for _, item := range items {
		if item.Unmerged > 0 && !r.usersBranch(ctx, item) {
			loss.items, loss.Lines = append(loss.items, item), append(loss.Lines, r.shadows[0].Describe(item))
		}
	}
	for _, s := range r.shadows {
		if s.Unsent() {
			loss.add("commits that have not reached your repository (these cannot be got back)")
		}
		if s.Mode != shadow.Checkout {
			continue
		}
		left, err := r.uncommitted(ctx, s)
		if err != nil {
			loss.add("a checkout that could not be checked for uncommitted work: " + escape.Text(err.Error()))
		}
		for _, part := range left.spans {
			loss.add(part.repo.Label() + "uncommitted changes to " + shadow.Count(len(part.changes), "file"))
		}
		loss.Lines = append(loss.Lines, left.unread...)
		for _, dir := range left.repositories {
			loss.add("the repository " + escape.Text(dir) + " in the checkout (it cannot be got back)")
		}
		loss.spans = left.spans
	}
	return loss, nil
}

// usersBranch reports whether item is the agent's branch, and the user is on it or has committed to it.
func (r *Review) usersBranch(ctx context.Context, item shadow.Item) bool {
	if item.Ref != r.shadows[0].Names().Branch() {
		return false
	}
	busy, err := item.Repo.Host.CheckedOut(ctx, item.Ref)
	isOurs := item.ID == item.Repo.Branch || item.ID == item.Repo.Published[item.Ref]
	return busy || err != nil || item.Unmerged > 0 && !isOurs
}

// Discard removes the sandbox's refs and its store, and says how to get the loss back.
// It touches no file of the user's. The sandbox must be stopped.
func (r *Review) Discard(ctx context.Context, loss Loss) error {
	var ways []string
	way := func(repo *shadow.Repo, id, what string) {
		git := "git"
		if repo.Path != "" {
			git += " -C " + shellWord(repo.Path)
		}
		ways = append(ways, fmt.Sprintf("%s branch rescued-%.7s %s    # %s", git, id, id, what))
	}
	for _, item := range loss.items {
		way(item.Repo, item.ID, shadow.Display(item.Ref))
	}
	for _, part := range loss.spans {
		id, err := r.rescue(ctx, part)
		if err != nil {
			r.Tell("warning: " + part.repo.Label() + "no copy of the uncommitted changes could be made: " + err.Error())
			continue
		}
		way(part.repo, id, "what was not committed")
	}
	if len(ways) > 0 { // before anything goes, in case this is cut short
		r.Tell("to get the work back, until git next prunes (usually two weeks):\n" + strings.Join(ways, "\n"))
	}
	if err := r.removeRefs(ctx); err != nil {
		return err
	}
	if err := r.removeStore(); err != nil {
		return fmt.Errorf("cannot remove %s: %w", r.store.Dir, err)
	}
	done := "discarded " + r.Name
	if r.store.Mode == shadow.InPlace {
		done += "; the files in your project are as they were, with any changes that the agent made to them"
	}
	r.Tell(done)
	return nil
}

// rescue stores uncommitted changes in the user's repository as a commit that no ref holds.
func (r *Review) rescue(ctx context.Context, s span) (string, error) {
	args, known := []string{"commit-tree", "-m", "Uncommitted work of " + r.Name, s.to}, []string(nil)
	if hasAll(ctx, s.repo, s.from) {
		args, known = append(args, "-p", s.from), []string{s.from}
	}
	id, err := s.git.Set("user.name=Lazaret", "user.email=lazaret@localhost").Line(ctx, args...)
	if err != nil || !hostgit.IsID(id) {
		return "", errors.Join(err, errors.New("git made no commit"))
	}
	return id, s.repo.Host.Receive(ctx, s.git, r.Name, []string{id}, known)
}

func (r *Review) removeRefs(ctx context.Context) error {
	s := r.shadows[0]
	items, err := s.Items(ctx)
	if err != nil {
		return err
	}
	for _, repo := range s.Repos {
		refs, err := repo.Host.ReadRefs(ctx, s.Names().All()...)
		if err != nil {
			return err
		}
		var changes []hostgit.Change
		for _, ref := range refs {
			if slices.ContainsFunc(items, func(item shadow.Item) bool {
				return item.Repo == repo && item.Ref == ref.Name && r.usersBranch(ctx, item)
			}) {
				r.Tell(repo.Label() + shadow.Display(ref.Name) +
					" stays, since it is checked out or has commits of yours")
				continue
			}
			changes = append(changes, hostgit.Change{Ref: ref.Name, Old: ref.ID})
		}
		if err := repo.Host.Update(ctx, "discard", changes...); err != nil {
			return err
		}
	}
	return nil
}

// removeStore copes with directories that the sandbox closed, and after a kill with files that it gave to other users.
func (r *Review) removeStore() error {
	dir := r.store.Dir
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
	if os.RemoveAll(dir) == nil {
		return nil
	}
	prefix, stop, err := r.Inspect([]plan.Mount{{Source: dir, Target: scratchTarget}}, nil)
	if err != nil {
		return err
	}
	argv := append(prefix, "find", scratchTarget, "-mindepth", "1", "-delete")
	_ = exec.Command(argv[0], argv[1:]...).Run() // RemoveAll says what is left
	stop()
	return os.RemoveAll(dir)
}
