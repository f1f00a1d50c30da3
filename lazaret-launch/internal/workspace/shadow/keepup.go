package shadow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
)

// A private checkout's files are changed only by git inside a sandbox. The host gives the commit, and then reads
// from the private refs whether the sandbox got there.

// Sync gives the sandbox the user's branches and tags as they are now. prefix runs a command in it.
func (s *Shadow) Sync(ctx context.Context, prefix []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, importTime)
	defer cancel()
	if err := errors.Join(s.followMove(ctx), s.reopen(ctx, s.Store.Project)); err != nil {
		return err
	}
	for _, r := range s.Repos {
		r.unclaimed = false
		if err := s.refreshRunning(ctx, r, prefix); err != nil {
			return fmt.Errorf("%s%w", r.Label(), err)
		}
		s.takeUsersCommit(ctx, r, prefix)
	}
	s.noteSynced(ctx)
	return nil
}

// Inspector starts a sandbox that has only these mounts and files. prefix runs a command in it.
type Inspector func(mounts []plan.Mount, files []plan.File) (prefix []string, stop func(), err error)

// SyncStopped is Sync for a store that the caller has taken. It starts a sandbox only to merge the user's commits.
func (s *Shadow) SyncStopped(ctx context.Context, inspect Inspector) error {
	if s.Store.lock.File == nil {
		return fail.New(s.Store.Name+" has just been launched", "try again")
	}
	for _, r := range s.Repos {
		p, err := r.readPrivate(s.git)
		if err == nil && s.intact(r, p) { // otherwise the next launch rebuilds it
			err = s.refresh(r, p)
		}
		if err != nil {
			return fmt.Errorf("%s%w", r.Label(), err)
		}
	}
	if s.Mode == Checkout && s.anyRepo(func(r *Repo) bool { return s.usersNewCommit(ctx, r) != "" }) {
		if err := s.takeUsersCommitsStopped(ctx, inspect); err != nil {
			return err
		}
	}
	s.noteSynced(ctx)
	return nil
}

func (s *Shadow) takeUsersCommitsStopped(ctx context.Context, inspect Inspector) error {
	layout, err := s.Layout(nil)
	if err != nil {
		return err
	}
	mounts := append([]plan.Mount{{Source: s.Files(), Target: plan.Workspace}}, layout.Mounts...)
	prefix, stop, err := inspect(mounts, layout.Files)
	if err != nil {
		return err
	}
	defer stop()
	merging, cancel := context.WithTimeout(ctx, importTime)
	defer cancel()
	for _, r := range s.Repos {
		s.takeUsersCommit(merging, r, prefix)
	}
	return s.Import(ctx, prefix, true)
}

func (s *Shadow) noteSynced(ctx context.Context) {
	line := s.Store.Name + " has your branches and tags as they are now"
	if behind := s.behindText(ctx); behind != "" {
		line += "; its own branch is " + behind
	}
	s.note(s.Repos[0], line)
}

// CatchUp is the last step of a launch that continues, before the command starts. It comes after Claim.
func (s *Shadow) CatchUp(ctx context.Context, prefix []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.continued {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, importTime)
	defer cancel()
	top, name := s.Repos[0], s.Store.Name
	if s.canStartOver(ctx, prefix) {
		err := s.startOver(ctx, prefix)
		if err == nil {
			s.note(top, name+" has no unmerged work, so it starts from your HEAD, and keeps its ignored files")
			return s.Store.save()
		}
		s.note(top, "cannot move "+name+" to your HEAD: "+err.Error())
	}
	for _, r := range s.Repos {
		s.takeUsersCommit(ctx, r, prefix)
	}
	if p, _ := top.readPrivate(s.git); s.Mode == Checkout || len(s.made(top, p)) > 0 {
		line := "continuing the work of " + name
		if behind := s.behindText(ctx); behind != "" {
			line += ", which is " + behind
		}
		s.note(top, line+"; to start afresh, first run: lazaret-launch discard "+name)
	}
	return s.Store.save()
}

// behindText says how many of the user's commits the agent's branch lacks, or is "".
func (s *Shadow) behindText(ctx context.Context) string {
	top := s.Repos[0]
	if top.Host.Head == "" || top.Host.Head == top.Base {
		return ""
	}
	p, _ := top.readPrivate(s.git)
	own := s.Names().Branch()
	held := []string{p.refs[own], top.Published[own], top.Base}
	held = slices.DeleteFunc(held, func(id string) bool { return id == "" })
	lacking, err := top.Host.History(ctx, []string{top.Host.Head}, held...)
	if err != nil || len(lacking) == 0 {
		return ""
	}
	return Count(len(lacking), "commit") + " behind " + Display(cmp.Or(top.Host.Branch, "your HEAD"))
}

// canStartOver reports whether a private checkout holds nothing that the user's HEAD lacks, and is not there already.
func (s *Shadow) canStartOver(ctx context.Context, prefix []string) bool {
	top := s.Repos[0]
	branch, head := s.Head(top)
	thereAlready := head == top.Host.Head && top.Base == top.Host.Head
	if s.Mode != Checkout || branch != s.Names().Branch() || top.Host.Head == "" || thereAlready {
		return false
	}
	if slices.ContainsFunc(s.Repos, func(r *Repo) bool { return !s.allMerged(ctx, r) }) {
		return false
	}
	count, err := s.countUncommitted(ctx, prefix)
	return err == nil && count == 0
}

func (s *Shadow) allMerged(ctx context.Context, r *Repo) bool {
	p, err := r.readPrivate(s.git)
	if err != nil || s.operationOpen(r) {
		return false
	}
	work := s.made(r, p)
	for _, id := range []string{s.usersCommit(r), r.Published[s.Names().Branch()]} {
		if id != "" && id != r.Base {
			work = append(work, id)
		}
	}
	unmerged, err := r.Host.Outside(ctx, work, []string{r.Host.Head})
	return err == nil && len(unmerged) == 0
}

// startOver moves the agent's branch and files to the user's HEAD, and each submodule to what that records.
func (s *Shadow) startOver(ctx context.Context, prefix []string) error {
	for i, r := range s.Repos {
		target := r.Host.Head
		if i > 0 {
			if target = recordedCommit(ctx, r, s.Repos[:i]); target == "" {
				continue
			}
		}
		if err := s.pinBorrowed(ctx, r, refMap{"HEAD": target}, true); err != nil {
			return err
		}
		_, err := s.gitOnFiles(prefix, r).Run(ctx,
			"checkout", "--quiet", "--no-overwrite-ignore", "-B", Display(s.Names().Branch()), target)
		if _, head := s.Head(r); head != target {
			return fmt.Errorf("%s%w", r.Label(), cmp.Or(err, errors.New("git did not check the commit out")))
		}
		r.Base, r.OnAgents = target, i == 0 && s.Store.isOnAgentsWork(r.Host)
		if err := s.claimBranch(ctx, r); err != nil {
			return err
		}
	}
	s.Work.HostBranch = s.Repos[0].Host.Branch
	return nil
}

// usersNewCommit is usersCommit, unless the agent's branch has that already.
func (s *Shadow) usersNewCommit(ctx context.Context, r *Repo) string {
	users := s.usersCommit(r)
	if r.Host.Contains(ctx, cmp.Or(r.Published[s.Names().Branch()], r.Base), users) {
		return ""
	}
	return users
}

// takeUsersCommit brings what the user has committed on the agent's branch into the agent's own.
func (s *Shadow) takeUsersCommit(ctx context.Context, r *Repo, prefix []string) {
	own, users := s.Names().Branch(), s.usersNewCommit(ctx, r)
	if users == "" {
		return
	}
	// In place, a merge would change the user's files unasked.
	if branch, _ := s.Head(r); s.Mode == Checkout && branch == own && !s.operationOpen(r) {
		git := s.gitOnFiles(prefix, r)
		_, err := git.Run(ctx, "merge", "--quiet", "--ff", "--no-edit", "--no-overwrite-ignore",
			"-m", "Merge the user's commits on "+Display(own), users)
		if err == nil {
			s.note(r, "your commits on "+Display(own)+" are now in the agent's checkout")
			return
		}
		if s.operationOpen(r) {
			_, _ = git.Run(ctx, "merge", "--abort")
		}
	}
	s.note(r, "your commits on "+Display(own)+" are not in the agent's branch yet; "+
		"it can get them with: git merge host/"+Display(own))
}

// Newest returns the commit that the host has received for a ref of the sandbox's, even while refs are held.
// The result's repository stays valid after a move.
func (s *Shadow) Newest(ref string) (*hostgit.Repo, string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	top := s.Repos[0]
	return top.Host, cmp.Or(top.received[ref], top.Published[ref])
}
