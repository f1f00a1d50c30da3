package workverb

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"lazaret/internal/state/record"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/stored"
	"lazaret/lazaret-launch/internal/stored/absent"
	"lazaret/lazaret-launch/internal/stored/shelf"
	"lazaret/lazaret-launch/internal/workspace/aside"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/lazaret-launch/internal/workspace/userside"
)

// candidate is a sandbox that may be discarded. Unless it runs, nothing can change it until release.
type candidate struct {
	project   stored.Project
	name      string
	store     *shadow.Store // nil if it has no work, or none that can be read
	loss      []string      // what the user has nowhere else
	isRunning bool
	release   func()
}

// take looks at nothing that the sandbox wrote.
func (s scene) take(ctx context.Context, p stored.Project, name string) (candidate, error) {
	lock, err := p.Lock(ctx, name)
	if err != nil {
		return candidate{}, err
	}
	c := candidate{project: p, name: name, release: lock.Release}
	if _, err = p.Work(name); err == nil {
		c.store, err = shadow.PeekOf(p.Project, name)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case errors.Is(err, record.ErrDamaged):
		c.loss = []string{"whatever it did, since " + err.Error()}
	case err != nil:
		lock.Release()
		return candidate{}, err
	case p.Gone():
		c.loss = []string{"whatever it did in " + p.Root + ", which has gone, may exist nowhere else"}
	}
	return c, nil
}

// examine is take, with all that is unmerged.
func (s scene) examine(ctx context.Context, p stored.Project, name string) (candidate, error) {
	if _, err := shadow.PeekOf(p.Project, name); err != nil || p.Gone() {
		return s.take(ctx, p, name)
	}
	if _, err := p.Work(name); err != nil {
		return s.take(ctx, p, name)
	}
	s.Project = p.Root
	r, err := s.openReview(ctx, name)
	if err != nil {
		return candidate{}, err
	}
	loss, err := r.Loss(ctx)
	if err != nil {
		r.Close()
		return candidate{}, err
	}
	return candidate{project: p, name: name, store: r.Latest.Store, loss: loss, isRunning: r.Running,
		release: r.Close}, nil
}

func (c candidate) confirm(purge bool) error {
	if len(c.loss) == 0 {
		return nil
	}
	cli.Tell(c.name + " has work that you have not merged:\n" + strings.Join(c.loss, "\n"))
	if purge {
		return cli.Confirm(false, "Delete it for good?", "nothing was discarded")
	}
	return cli.Confirm(false, "Discard it?", "nothing was discarded")
}

func (s scene) setAside(ctx context.Context, c candidate, purge bool) error {
	d, staying, err := s.describe(ctx, c)
	if err != nil {
		return err
	}
	if err := s.shelf().Discard(ctx, c.project, d, purge); err != nil {
		return err
	}
	cli.TellAll(staying)
	done, restore := "discarded "+c.name, "lazaret-launch restore "+c.name
	if c.project.Key != s.here().Key {
		done, restore = done+" of "+c.project.Root, restore+absent.ProjectFlag(c.project)
	}
	if purge {
		done += " for good"
	} else {
		done += "; for seven days, this brings it back: " + restore
	}
	if c.store != nil && c.store.Mode == shadow.InPlace {
		done += "\nthe files in your project are as they were, with any changes that the agent made to them"
	}
	cli.Tell(done)
	return nil
}

// describe finds the sandbox's refs. Those of a worktree that has gone are reached through the current project.
func (s scene) describe(ctx context.Context, c candidate) (d shelf.Discarded, staying []string, err error) {
	d.Name = c.name
	through, isGone := c.project, c.project.Gone()
	if isGone {
		through = s.here()
		if wasWorktree, _ := c.project.WasWorktreeOf(through.Project); !wasWorktree {
			return d, nil, nil
		}
	}
	if c.store == nil {
		return d, nil, nil
	}
	hosts, err := userside.Hosts(ctx, s.Dirs, through.Root)
	if err != nil {
		return d, nil, err
	}
	d.RefsKey, d.Namespace = through.Key, string(c.store.Namespace())
	d.Refs, staying, err = aside.Refs(ctx, c.store, hosts, isGone)
	return d, staying, err
}
