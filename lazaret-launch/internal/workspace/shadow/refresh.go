package shadow

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"lazaret/internal/atomicfile"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
)

// usersCopy is where a sandbox finds the user's branch while it has its own value under that name.
func usersCopy(branch string) string { return "refs/remotes/host/" + Display(branch) }

// update is what a private directory's refs become when the sandbox is given the user's as they are now.
type update struct {
	all    refMap   // every ref
	seeded refMap   // the values that do not count as the agent's work
	agents refMap   // what the agent made, moved or stands on, which stays as it is
	copied []string // the user's branches that are under usersCopy
}

func (s *Shadow) planUpdate(r *Repo, p private) update {
	u := update{seeded: s.snapshot(r), agents: refMap{}}
	for name, id := range p.refs {
		if r.seeded[name] != id || slices.Contains(p.heads, name) {
			u.agents[name] = id
		}
	}
	for name, id := range u.agents {
		users := u.seeded[name]
		if strings.HasPrefix(name, "refs/heads/") && users != "" && users != id && users != r.seeded[name] {
			u.seeded[usersCopy(name)], u.copied = users, append(u.copied, name)
		}
	}
	if users := s.usersCommit(r); users != "" {
		u.seeded[usersCopy(s.Names().Branch())] = users
	}
	taken := newRefTree(u.agents)
	maps.DeleteFunc(u.seeded, func(name, _ string) bool { return taken.files[name] || taken.clashes(name) })
	u.all = maps.Clone(u.seeded)
	for name, id := range u.agents {
		u.all[name] = id
		if r.seeded[name] != "" {
			u.seeded[name] = r.seeded[name]
		}
	}
	slices.Sort(u.copied)
	return u
}

// usersCommit returns the host's agent branch if somebody other than Lazaret has moved it.
func (s *Shadow) usersCommit(r *Repo) string {
	branch := s.Names().Branch()
	if id := r.hostRef(branch); !r.unclaimed && id != r.Branch && id != r.Published[branch] && id != r.Base {
		return id
	}
	return ""
}

// refresh writes the update to a private directory that no sandbox is using.
func (s *Shadow) refresh(r *Repo, p private) error {
	// No process is left that could hold these.
	for _, name := range []string{"index", "HEAD", "packed-refs", "shallow", "ORIG_HEAD", "AUTO_MERGE"} {
		p.locks = append(p.locks, r.in(name+".lock"))
	}
	for _, lock := range p.locks {
		_ = s.git.Remove(lock)
	}
	u := s.planUpdate(r, p)
	if maps.Equal(u.seeded, r.seeded) && maps.Equal(u.all, p.refs) {
		return nil
	}
	errs := []error{s.git.Put(r.in("packed-refs"), formatPacked(u.all))}
	for _, name := range p.loose {
		if u.agents[name] == "" {
			errs = append(errs, s.git.Remove(r.in(name)))
		}
	}
	return errors.Join(append(errs, s.recordUpdate(r, u))...)
}

// refreshRunning has the sandbox's own git make the update, so that it takes turns with the agent's commands.
func (s *Shadow) refreshRunning(ctx context.Context, r *Repo, prefix []string) error {
	p, err := r.readPrivate(s.git)
	if err != nil {
		return err
	}
	u := s.planUpdate(r, p)
	if err := s.pinBorrowed(ctx, r, u.seeded, true); err != nil {
		return err
	}
	var deletions, moves []hostgit.Change
	for name, id := range p.refs {
		if u.all[name] == "" {
			deletions = append(deletions, hostgit.Change{Ref: name, Old: id})
		}
	}
	for name, id := range u.all {
		moves = append(moves, hostgit.Change{Ref: name, Old: p.refs[name], New: id})
	}
	// The deletions go first, since a new name may clash with an old one.
	git := s.gitInside(prefix, r).Set("core.hooksPath=/dev/null")
	if err := git.UpdateInside(ctx, "sync", [][]hostgit.Change{deletions, moves}); err != nil {
		return err
	}
	return s.recordUpdate(r, u)
}

func (s *Shadow) recordUpdate(r *Repo, u update) error {
	for _, name := range u.copied {
		if copied := usersCopy(name); r.seeded[copied] != u.seeded[copied] {
			s.note(r, "the agent has moved "+Display(name)+" or is on it, so it has yours as host/"+Display(name))
		}
	}
	r.seeded = u.seeded
	return atomicfile.Write(s.own("seeded", r.Part), []byte(formatPacked(u.seeded)), 0o600)
}
