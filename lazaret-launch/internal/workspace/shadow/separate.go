package shadow

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/lazaret-launch/internal/workspace/identity"
)

// separate gives a store of the first release refs of its own, if it shares them with another worktree's store.
// The record is saved last, and the steps before it may be repeated. The other store then restores its own refs.
func (s *Store) separate(ctx context.Context, hosts []*hostgit.Repo) error {
	if s.Refs != "" || len(s.Works) == 0 || s.lock.File == nil {
		return nil
	}
	lock, err := identity.Lock(s.dataRoot())
	if err != nil {
		return err
	}
	defer lock.Release()
	old, own := s.Namespace(), s.freeNamespace(s.takenNamespaces())
	if own == old {
		return nil
	}
	for mode, work := range s.Works {
		for _, part := range work.Parts {
			err = errors.Join(err, s.renameInside(mode, part, old, own))
			for _, host := range hosts {
				if host.Module == part.Module {
					err = errors.Join(err, part.renameOnHost(ctx, host, old, own))
				}
			}
		}
	}
	if err != nil {
		return fmt.Errorf("cannot give %s refs apart from another worktree's: %w", s.Name, err)
	}
	s.Refs = own
	return s.save()
}

func (s *Store) renameInside(mode Mode, part *Part, old, own Namespace) error {
	git, err := hostiledir.Open(filepath.Join(s.Dir, string(mode), "git"))
	if err != nil {
		return err
	}
	defer git.Release()
	p, _ := (&Repo{Part: part}).readPrivate(git) // an import reports what cannot be read
	id := p.refs[old.Branch()]
	if id == "" {
		return nil
	}
	if err := git.Put(part.in(own.Branch()), id+"\n"); err != nil {
		return err
	}
	if len(p.heads) > 0 && p.heads[0] == old.Branch() {
		if err := git.Put(part.in("HEAD"), "ref: "+own.Branch()+"\n"); err != nil {
			return err
		}
	}
	return git.RemoveAll(part.in(old.Branch()))
}

// renameOnHost moves the refs that hold what this part published. The others are the other worktree's.
func (p *Part) renameOnHost(ctx context.Context, host *hostgit.Repo, old, own Namespace) error {
	renamed, made := refMap{}, refMap{}
	for ref, id := range p.Published {
		for i, prefix := range old.All() {
			if rest, ok := strings.CutPrefix(ref, prefix); ok {
				renamed[own.All()[i]+rest] = id
			}
		}
	}
	for ref, id := range renamed {
		if host.Has(ctx, id) {
			made[ref] = id // an import restores the others
		}
	}
	if host.Has(ctx, p.Base) {
		made[own.Own("pins/"+p.Base)] = p.Base
	}
	if err := host.Force(ctx, made); err != nil {
		return err
	}
	busy, err := host.CheckedOut(ctx, old.Branch())
	if err != nil {
		return err
	}
	var stale []hostgit.Change
	for _, ref := range host.Refs {
		diverted := ref.Name == old.Remote(old.Branch()) && ref.ID == p.Published[old.Branch()]
		inUse := busy && ref.Name == old.Branch()
		if diverted || p.Published[ref.Name] == ref.ID && !inUse {
			stale = append(stale, hostgit.Change{Ref: ref.Name, Old: ref.ID})
		}
	}
	p.Published, p.Branch, p.Diverted = renamed, made[own.Branch()], false
	if err := host.Update(ctx, "separate worktrees", stale...); err != nil {
		return err
	}
	host.Refs, err = host.ReadRefs(ctx)
	return err
}
