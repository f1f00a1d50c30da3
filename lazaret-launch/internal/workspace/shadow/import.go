package shadow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"lazaret/lazaret-launch/internal/workspace/hostgit"
)

// Unsent reports whether the sandbox has work that has not reached the host. It starts no process.
func (s *Shadow) Unsent() bool {
	return s.anyRepo(func(r *Repo) bool {
		p, err := r.readPrivate(s.git)
		return err != nil || !maps.Equal(s.tipsOf(r, p), r.Published)
	})
}

// Behind is Unsent, and also true if the host had lost a ref to the work when it was opened.
func (s *Shadow) Behind() bool {
	return s.Unsent() || s.anyRepo(func(r *Repo) bool {
		lost := valueSet(r.Published)
		for _, ref := range r.Host.Refs {
			delete(lost, ref.ID)
		}
		return len(lost) > 0 || s.branchWasDisplaced(r)
	})
}

// branchWasDisplaced is true once another worktree's store, which had set this one's tip aside, has given the branch
// up.
func (s *Shadow) branchWasDisplaced(r *Repo) bool {
	branch := s.Names().Branch()
	tip := r.Published[branch]
	return tip != "" && r.hostRef(branch) == "" && r.hostRef(s.keptName(tip)) != ""
}

// ImportFailed reports whether the latest import left something behind.
func (s *Shadow) ImportFailed() bool {
	return s.anyRepo(func(r *Repo) bool { return r.pending != nil })
}

func (s *Shadow) anyRepo(holds func(*Repo) bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.Repos, holds)
}

// tipsOf returns what the host should show. Losing its branch or its whole git directory withdraws nothing.
func (s *Shadow) tipsOf(r *Repo, p private) refMap {
	tips := p.tips(s.Names(), r.seeded, r.Part)
	for ref, id := range r.Published {
		if tips[ref] == "" && (ref == s.Names().Branch() || len(p.heads) == 0) {
			tips[ref] = id
		}
	}
	return tips
}

// Import brings the sandbox's work to the host, through the git that prefix runs in a sandbox. It starts no process if
// the private refs are as they were. thorough also tries again what was refused, and restores refs that the host lost.
// Whatever does not arrive stays in the private directory.
func (s *Shadow) Import(ctx context.Context, prefix []string, thorough bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, importTime)
	defer cancel()
	errs := []error{s.followMove(ctx)}
	for _, r := range slices.Backward(s.Repos) { // submodules first, so that no commit arrives before one it records
		if r.pending = s.importRepo(ctx, r, prefix, thorough); r.pending != nil {
			errs = append(errs, fmt.Errorf("%s%w", r.Label(), r.pending))
		}
	}
	err := errors.Join(errs...)
	if !errors.Is(err, ErrHeld) && !errors.Is(ctx.Err(), context.Canceled) {
		s.recordRefusal(err)
	}
	return err
}

// recordRefusal notes in the store, for listings, why work is still inside. s.mu is held.
func (s *Shadow) recordRefusal(err error) {
	var reason string
	if err != nil {
		reason, _, _ = strings.Cut(err.Error(), "\n")
		reason = strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "")
	}
	if s.Work.Refused != reason {
		s.Work.Refused = reason
		_ = s.Store.save() // the closing lines still say it
	}
}

func (s *Shadow) importRepo(ctx context.Context, r *Repo, prefix []string, thorough bool) error {
	p, readErr := r.readPrivate(s.git)
	tips := s.tipsOf(r, p)
	unchanged := maps.Equal(tips, r.Published)
	if unchanged && (!thorough || len(tips) == 0) {
		r.received = tips
		return readErr
	}
	order := slices.SortedFunc(maps.Keys(tips), s.Names().byImportance)
	if readErr != nil { // a ref that was not read has not been deleted
		for ref, id := range r.Published {
			tips[ref] = cmp.Or(tips[ref], id)
		}
	}
	current, err := s.hostRefs(ctx, r)
	if err != nil {
		return err
	}
	if fitting := s.fitting(r, order, tips, current); len(fitting) < len(order) {
		readErr = fmt.Errorf("the sandbox made more than %d branches, tags and stashes", maxImported)
		order = fitting
	}
	held := valueSet(current)
	wanted := delivery{repo: r, sender: s.gitInside(prefix, r), label: string(s.Names()), refused: map[string]bool{}}
	wanted.known = slices.Collect(maps.Keys(held))
	branches, others := s.missing(r, tips, order, held)
	wanted.receive(ctx, branches, others, thorough)

	order = slices.DeleteFunc(order, func(ref string) bool { return wanted.refused[tips[ref]] })
	var lfsErr error
	if len(branches)+len(others) > len(wanted.refused) || thorough {
		lfsErr = s.importLFS(r)
	}
	r.received = refMap{}
	for _, ref := range order {
		r.received[ref] = tips[ref]
	}
	publishErr := s.holds.unlessHeld(func() error { return s.publish(ctx, r, tips, order, current) })
	if unchanged && errors.Is(publishErr, ErrHeld) {
		publishErr = nil
	}
	return errors.Join(readErr, wanted.lastErr, lfsErr, publishErr, s.Store.save())
}

// fitting returns those of order that the host may have. All the refs that the name has there count, whichever launch
// or import made them, and those of its other repositories. Its own branch always fits.
func (s *Shadow) fitting(r *Repo, order []string, tips, current refMap) []string {
	room := maxImported
	for ref, id := range current {
		isWithdrawn := r.Published[ref] == id && tips[ref] == ""
		if s.Names().HoldsWork(ref) && !isWithdrawn {
			room--
		}
	}
	for _, other := range s.Repos {
		if other != r {
			room -= len(other.Published)
		}
	}
	var fitting []string
	for _, ref := range order {
		isThere := current[ref] != ""
		if !isThere {
			room--
		}
		if isThere || room >= 0 || ref == s.Names().Branch() {
			fitting = append(fitting, ref)
		}
	}
	return fitting
}

// gitInside returns the git that prefix runs in a sandbox, on the part's private directory.
func (s *Shadow) gitInside(prefix []string, r *Repo) hostgit.Git {
	return hostgit.Inside(prefix, "--git-dir="+s.inside(r.Part))
}

// hostRefs reads the sandbox's refs in the user's repository.
func (s *Shadow) hostRefs(ctx context.Context, r *Repo) (refMap, error) {
	refs, err := r.Host.ReadRefs(ctx, s.Names().All()...)
	current := refMap{}
	for _, ref := range refs {
		current[ref.Name] = ref.ID
	}
	return current, err
}

// byImportance puts the agent's own branch first, then its other branches, and tags last.
func (n Namespace) byImportance(a, b string) int {
	return cmp.Or(cmp.Compare(n.rank(a), n.rank(b)), cmp.Compare(a, b))
}

const branchRank = 1

func (n Namespace) rank(ref string) int {
	switch {
	case ref == n.Branch():
		return branchRank - 1
	case strings.HasPrefix(ref, "refs/remotes/"):
		return branchRank
	case strings.HasPrefix(ref, n.Own("tags/")):
		return branchRank + 2
	}
	return branchRank + 1
}

// missing returns the ids that must be asked for: those of branches, and the others.
func (s *Shadow) missing(r *Repo, tips refMap, order []string, held map[string]bool) (branches, others []string) {
	seen := maps.Clone(held)
	if r.pins != nil { // the user's own commits are certain to be there
		maps.Copy(seen, valueSet(r.seeded))
	}
	for _, ref := range order {
		switch id := tips[ref]; {
		case seen[id]:
		case s.Names().rank(ref) <= branchRank:
			branches, seen[id] = append(branches, id), true
		default:
			others, seen[id] = append(others, id), true
		}
	}
	return branches, others
}

// delivery is the transfer of objects in one import.
type delivery struct {
	repo   *Repo
	sender hostgit.Git
	label  string
	known  []string // where the sender may stop

	refused map[string]bool // the ids that did not arrive
	lastErr error
}

// receive asks for everything at once. If that fails, no tag holds back a branch, nor one bad tip the others.
func (d *delivery) receive(ctx context.Context, branches, others []string, thorough bool) {
	r := d.repo
	if r.failures == nil || len(r.failures) > maxImported {
		r.failures = map[string]int{}
	}
	givenUp := func(id string) bool {
		if !thorough && r.failures[id] >= maxAttempts {
			d.refused[id], d.lastErr = true, r.pending
		}
		return d.refused[id]
	}
	branches = slices.DeleteFunc(slices.Clone(branches), givenUp)
	others = slices.DeleteFunc(slices.Clone(others), givenUp)
	if len(branches) > 0 && len(others) > 0 && d.try(ctx, slices.Concat(branches, others)...) == nil {
		return
	}
	d.receiveGroup(ctx, branches)
	d.receiveGroup(ctx, others)
}

func (d *delivery) receiveGroup(ctx context.Context, ids []string) {
	if len(ids) == 0 {
		return
	}
	joint := d.try(ctx, ids...)
	if joint == nil {
		return
	}
	for i, id := range ids {
		err := joint
		if len(ids) > 1 && i < maxSingly {
			err = d.try(ctx, id)
		}
		if err != nil {
			d.refused[id], d.lastErr = true, fmt.Errorf("commit %s was refused: %w", hostgit.Short(id), err)
			d.repo.failures[id]++
		}
	}
}

func (d *delivery) try(ctx context.Context, ids ...string) error {
	if err := d.repo.Host.Receive(ctx, d.sender, d.label, ids, d.known); err != nil {
		return err
	}
	commits, err := d.repo.Host.Commits(ctx, ids)
	if i := slices.Index(commits, ""); i >= 0 {
		err = errors.New(hostgit.Short(ids[i]) + " is not a commit")
	}
	return err
}

// recordUnsent notes in the store, for listings, whether commits are still inside.
func (s *Shadow) recordUnsent() {
	unsent := s.Unsent()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Work.Unsent != unsent {
		s.Work.Unsent = unsent
		_ = s.Store.save() // a listing then errs towards "not merged"
	}
}
