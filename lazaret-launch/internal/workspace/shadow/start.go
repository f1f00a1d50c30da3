package shadow

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
)

// Start readies the work for a launch: it continues what the store holds, or starts from the user's HEAD.
// The caller has taken the store. Claim and Layout come next.
func Start(ctx context.Context, store *Store, mode Mode, profile string, hosts []*hostgit.Repo) (*Shadow, error) {
	s, err := Load(store, mode, hosts)
	if err != nil {
		return nil, err
	}
	if err := store.claimNamespace(); err != nil {
		s.Close()
		return nil, err
	}
	switched := store.Mode != mode
	if s.Work != nil && s.continues(hosts) {
		s.continued = true
		for _, r := range s.Repos {
			r.unclaimed = switched
		}
		err = s.resume(ctx)
	} else {
		err = s.begin(ctx, hosts)
	}
	if err == nil {
		s.top.Store(hosts[0])
		s.folder, err = os.Open(store.Project)
	}
	for _, r := range s.Repos {
		if err == nil {
			err = s.installHooks(r)
		}
	}
	if err == nil {
		s.Work.Uncommitted, s.Work.Unsent = nil, true // until it has ended
		s.Work.Nested, s.Work.NestedKnown = nil, false
		if other := store.Works[Checkout]; switched && mode == InPlace && other != nil {
			s.note(s.Repos[0], "the private checkout of "+store.Name+" is kept; --branch goes back to it")
		}
		store.Mode, store.Profile, store.Works[mode] = mode, profile, s.Work
		err = store.save()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// continues decides between the stored work and a fresh start.
// A checkout always continues. In place, the private index describes the user's files only while HEAD stays put.
func (s *Shadow) continues(hosts []*hostgit.Repo) bool {
	if s.Mode == Checkout {
		return true
	}
	top := hosts[0]
	sameRepos := len(hosts) == len(s.Repos) && len(hosts) == len(s.Work.Parts)
	if s.Store.Mode != InPlace || top.Branch != s.Work.HostBranch || !sameRepos {
		return false
	}
	worked, pristine := false, indexStamp(hosts) == s.Work.HostIndex
	for _, r := range s.Repos {
		p, err := r.readPrivate(s.git)
		if err != nil || !s.intact(r, p) || r.Host.Head != r.Base {
			return false
		}
		worked = worked || len(s.made(r, p)) > 0
		pristine = pristine && p.heads[0] == s.Names().Branch() && p.head() == r.Base
	}
	return worked || pristine
}

// made lists the tips that are more than new names for commits of the user's.
func (s *Shadow) made(r *Repo, p private) []string {
	var ids []string
	var users map[string]bool
	for _, id := range p.tips(s.Names(), r.seeded, r.Part) {
		if users == nil {
			users = valueSet(r.seeded)
		}
		if id != r.Base && !users[id] {
			ids = append(ids, id)
		}
	}
	return ids
}

func (s *Shadow) intact(r *Repo, p private) bool {
	return len(p.heads) > 0 && s.git.IsDir(r.in("objects")) && s.git.IsDir(r.in("refs"))
}

func indexStamp(hosts []*hostgit.Repo) string {
	stamp := ""
	for _, host := range hosts {
		var stat syscall.Stat_t
		if syscall.Stat(host.Path("index"), &stat) == nil {
			stamp += fmt.Sprintf("%d:%d:%d ", stat.Ino, stat.Size, stat.Mtim.Nano())
		}
	}
	return stamp
}

// resume brings the user's refs up to date in the private directory, and rebuilds one that the sandbox destroyed.
func (s *Shadow) resume(ctx context.Context) error {
	for _, r := range s.Repos {
		if s.Mode == Checkout && r.Base != "" && !r.Host.Has(ctx, r.Base) {
			cause := fmt.Sprintf("%sthe checkout of %s began at commit %s, which this repository no longer has",
				r.Label(), s.Store.Name, hostgit.Short(r.Base))
			return fail.New(cause,
				"copy what you need from "+s.Files()+", then run: lazaret-launch discard "+s.Store.Name)
		}
		p, err := r.readPrivate(s.git)
		if err == nil && s.intact(r, p) {
			err = s.refresh(r, p)
		} else {
			err = s.rebuild(ctx, r, p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rebuild puts a new git directory under a private checkout, at the last commit that reached the host.
func (s *Shadow) rebuild(ctx context.Context, r *Repo, p private) error {
	tip := r.Published[s.Names().Branch()]
	if !r.Host.Has(ctx, tip) {
		tip = r.Base
	}
	stranded := s.stranded(r, p)
	r.Published = map[string]string{}
	if err := s.seed(r, tip, stranded); err != nil {
		return err
	}
	s.note(r, "the sandbox had destroyed its git directory; it is rebuilt, and the files are as they were")
	if err := s.readTree(ctx, r, tip, false); err != nil {
		return err
	}
	return s.installIndex(r)
}

// stranded lists the tips that have not reached the host, as after a crash or a refused import.
func (s *Shadow) stranded(r *Repo, p private) []string {
	published := valueSet(r.Published)
	return slices.DeleteFunc(s.made(r, p), func(id string) bool { return published[id] })
}

// begin starts from the user's HEAD. Stranded tips are carried over with their objects, and imported from there.
func (s *Shadow) begin(ctx context.Context, hosts []*hostgit.Repo) error {
	carried := map[string][]string{}
	for _, r := range s.Repos {
		p, err := r.readPrivate(s.git)
		if err != nil {
			return s.setAside(ctx, hosts)
		}
		if ids := s.stranded(r, p); len(ids) > 0 {
			carried[r.Module] = ids
		}
	}
	if _, err := os.Stat(s.own("seeded", &Part{})); s.Work == nil && err == nil {
		return s.setAside(ctx, hosts)
	}
	holdsMore := s.Work != nil && (len(s.Repos) != len(s.Work.Parts) || len(s.NestedWork()) > 0)
	if len(carried) == 0 && !s.hasAgentsWorktree() && !holdsMore {
		if err := s.clear(".", nil); err != nil {
			return err
		}
	}
	s.Work = &Work{HostBranch: hosts[0].Branch, HostIndex: indexStamp(hosts)}
	s.Repos = nil
	for _, host := range hosts {
		part := &Part{Path: host.Subdir, Module: host.Module, Base: host.Head, Published: refMap{}}
		part.OnAgents = host == hosts[0] && s.Store.isOnAgentsWork(host)
		s.Repos = append(s.Repos, &Repo{Part: part, Host: host, unclaimed: true})
	}
	if s.Mode == Checkout {
		if err := s.checkOut(ctx); err != nil {
			return err
		}
	}
	for _, r := range s.Repos {
		s.Work.Parts = append(s.Work.Parts, r.Part)
		err := s.seed(r, r.Base, carried[r.Module])
		if err == nil && s.Mode == Checkout {
			err = s.installIndex(r)
		} else if err == nil {
			err = s.copyIndex(ctx, r)
		}
		if err != nil {
			return err
		}
		r.PlainIndex = s.privateIndexStamp(r)
	}
	// The file system's clock, which runs behind the system's.
	info, err := os.Stat(s.own("seeded", s.Repos[len(s.Repos)-1].Part))
	if err == nil {
		s.Work.Since = info.ModTime()
	}
	return err
}

// setAside keeps a directory that may hold work but cannot be understood, and starts in a new one.
func (s *Shadow) setAside(ctx context.Context, hosts []*hostgit.Repo) error {
	aside := s.Dir() + time.Now().Format(".20060102-150405")
	if err := os.Rename(s.Dir(), aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	s.Close()
	delete(s.Store.Works, s.Mode)
	fresh, err := Load(s.Store, s.Mode, hosts)
	if err != nil {
		return err
	}
	s.git, s.Work, s.Repos = fresh.git, nil, nil
	s.notes = append(s.notes, "the earlier work of "+s.Store.Name+" could not be read; it is kept in "+aside)
	return s.begin(ctx, hosts)
}
