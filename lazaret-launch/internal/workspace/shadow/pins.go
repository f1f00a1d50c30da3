package shadow

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"lazaret/lazaret-launch/internal/workspace/hostgit"
)

// Claim does the part of a start that writes the user's repository: it pins what the sandbox borrows, so that no gc on
// the host takes it away, and puts the agent's branch where the work starts. It may run while the sandbox boots.
func (s *Shadow) Claim(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	changed := false
	for _, r := range s.Repos {
		branch, staged := r.Branch, r.Staged
		if err := s.pinUsersIndex(ctx, r); err != nil {
			return err
		}
		if err := s.pinBorrowed(ctx, r, r.seeded, s.midWork(r)); err != nil {
			return err
		}
		if r.unclaimed {
			if err := s.claimBranch(ctx, r); err != nil {
				return err
			}
		}
		s.noteFilters(ctx, r)
		changed = changed || r.Branch != branch || r.Staged != staged
	}
	if changed {
		return s.Store.save()
	}
	return nil
}

// pinBorrowed pins what a running sandbox needs. With keep, all that is pinned stays so.
func (s *Shadow) pinBorrowed(ctx context.Context, r *Repo, borrowed refMap, keep bool) error {
	ids := valueSet(borrowed)
	for _, id := range append(s.resting(r), r.Base, r.Staged) {
		ids[id] = true
	}
	if keep {
		for _, pin := range s.currentPins(r) {
			ids[pin.ID] = true
		}
	}
	delete(ids, "")
	return s.pin(ctx, r, slices.Sorted(maps.Keys(ids)))
}

// pinUsersIndex holds the blobs that the user has staged, which the copy of their index borrows.
func (s *Shadow) pinUsersIndex(ctx context.Context, r *Repo) error {
	if s.Mode != InPlace || s.midWork(r) {
		return nil
	}
	r.usersBlobs, _ = stagedBlobs(ctx, r.Host.Git, r.Base) // an index that git cannot read lends nothing
	return s.holdBlobs(ctx, r, r.usersBlobs)
}

// holdBlobs makes r.Staged a commit with those of the blobs that the host has.
func (s *Shadow) holdBlobs(ctx context.Context, r *Repo, blobs []string) error {
	present, err := r.Host.Present(ctx, "blob", blobs)
	if err != nil || len(present) == 0 {
		r.Staged = ""
		return err
	}
	slices.Sort(present)
	r.Staged, err = holder(ctx, r.Host, nil, slices.Compact(present))
	return err
}

// claimBranch moves the host's agent branch to the base. In place, a missing one is left to the first commit.
func (s *Shadow) claimBranch(ctx context.Context, r *Repo) error {
	branch := s.Names().Branch()
	current := r.hostRef(branch)
	r.Branch, r.Diverted = "", false
	delete(r.Published, branch)
	if current == "" && (s.Mode == InPlace || r.Path != "") {
		return nil
	}
	if current != "" && current != r.Base {
		if busy, err := r.Host.CheckedOut(ctx, branch); busy || err != nil {
			return err
		}
		if unmerged, err := Unmerged(ctx, r.Host, []string{current}); len(unmerged) > 0 || err != nil {
			if err := s.keep(ctx, r, current); err != nil {
				return err
			}
			s.note(r, "starting from your HEAD; the unmerged work that was on "+Display(branch)+
				" is kept as "+s.keptName(current))
		}
	}
	// If the name cannot be had, as beside a branch called "lazaret", the first import diverts and says so.
	if r.Host.Logged().Update(ctx, "start", hostgit.Change{Ref: branch, Old: current, New: r.Base}) == nil {
		r.Branch = r.Base
	}
	return nil
}

// hostRef returns a ref's value when the repository was opened, or "".
func (r *Repo) hostRef(name string) string {
	if i := slices.IndexFunc(r.Host.Refs, func(ref hostgit.Ref) bool { return ref.Name == name }); i >= 0 {
		return r.Host.Refs[i].ID
	}
	return ""
}

// resting lists what must stay pinned while no sandbox runs. A relaunch replaces all other borrowed refs, and in
// place it continues only from a base that is still the user's HEAD.
func (s *Shadow) resting(r *Repo) []string {
	ids := map[string]bool{}
	for mode, work := range s.Store.Works {
		for _, part := range work.Parts {
			if part.Module != r.Module || mode == InPlace && len(part.Published) == 0 {
				continue
			}
			ids[part.Base], ids[part.Staged] = true, true
		}
	}
	branch, id := s.Head(r)
	onUsersCommit := r.seeded[branch] == id || branch == "" && valueSet(r.seeded)[id]
	if onUsersCommit && id != r.Base {
		ids[id] = true
	}
	delete(ids, "")
	return slices.Sorted(maps.Keys(ids))
}

// Unpin lets go of what only a running sandbox needs. Work that was left half done keeps all of its pins.
func (s *Shadow) Unpin(ctx context.Context) error {
	s.recordUnsent()
	s.mu.Lock()
	defer s.mu.Unlock()
	var errs []error
	for _, r := range s.Repos {
		if s.midWork(r) {
			errs = append(errs, s.pinBorrowed(ctx, r, nil, true))
		} else {
			errs = append(errs, s.pin(ctx, r, s.resting(r)))
		}
	}
	return errors.Join(errs...)
}

func (s *Shadow) currentPins(r *Repo) []hostgit.Ref {
	if r.pins != nil {
		return r.pins
	}
	prefix := s.Names().Own("pins/")
	isOther := func(ref hostgit.Ref) bool { return !strings.HasPrefix(ref.Name, prefix) }
	return slices.DeleteFunc(slices.Clone(r.Host.Refs), isOther)
}

// pin replaces the pins with pins for ids.
func (s *Shadow) pin(ctx context.Context, r *Repo, ids []string) error {
	if len(ids) > maxPins {
		commits, err := r.Host.Commits(ctx, ids)
		if err != nil {
			return err
		}
		slices.Sort(commits)
		bundle, err := holder(ctx, r.Host, slices.Compact(commits), nil)
		if err != nil {
			return err
		}
		ids = []string{bundle}
	}
	wanted, pins := refMap{}, []hostgit.Ref{}
	for _, id := range ids {
		name := s.Names().Own("pins/" + id)
		wanted[name], pins = id, append(pins, hostgit.Ref{Name: name, ID: id})
	}
	var changes []hostgit.Change
	for _, pin := range s.currentPins(r) {
		changes = append(changes, hostgit.Change{Ref: pin.Name, Old: pin.ID, New: wanted[pin.Name]})
		delete(wanted, pin.Name)
	}
	for name, id := range wanted {
		changes = append(changes, hostgit.Change{Ref: name, New: id})
	}
	err := r.Host.Update(ctx, "pin", changes...)
	if err == nil {
		r.pins = pins
	}
	return err
}

// holder writes one commit that keeps all of parents and blobs from a gc. The same ids give the same commit.
func holder(ctx context.Context, host *hostgit.Repo, parents, blobs []string) (string, error) {
	var listing, commit strings.Builder
	for _, id := range blobs {
		listing.WriteString("100644 blob " + id + "\t" + id + "\n")
	}
	tree, err := host.Input(listing.String()).Line(ctx, "mktree")
	if err != nil {
		return "", err
	}
	commit.WriteString("tree " + tree + "\n")
	for _, id := range parents {
		if id != "" {
			commit.WriteString("parent " + id + "\n")
		}
	}
	const nobody = "Lazaret <lazaret@localhost> 1 +0000\n"
	commit.WriteString("author " + nobody + "committer " + nobody + "\nKeep what a Lazaret sandbox borrows\n")
	return host.Input(commit.String()).Line(ctx, "hash-object", "-t", "commit", "-w", "--stdin")
}
