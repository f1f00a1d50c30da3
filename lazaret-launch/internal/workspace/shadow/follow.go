package shadow

import (
	"context"
	"fmt"
	"os"

	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/identity"
)

// followMove finds the project again if the user has moved it while the sandbox runs. s.mu is held.
func (s *Shadow) followMove(ctx context.Context) error {
	if s.folder == nil {
		return nil
	}
	now, err := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", s.folder.Fd()))
	if err != nil || now == s.Store.Project {
		return nil //nolint:nilerr // git says so if the project is not where it was
	}
	if owner, found := identity.Find(s.Store.dataRoot(), now); found && owner.Key == s.Store.Owner.Key {
		return s.reopen(ctx, now)
	}
	// A move to another disk deletes the folder. The first verb that runs in the new place records it.
	for _, owner := range identity.All(s.Store.dataRoot()) {
		if owner.Key == s.Store.Owner.Key && owner.Root != s.Store.Project && !owner.Gone() {
			return s.reopen(ctx, owner.Root)
		}
	}
	return nil
}

// reopen reads the user's repositories at root as they are now. s.mu is held.
func (s *Shadow) reopen(ctx context.Context, root string) error {
	hosts, err := hostgit.OpenAll(ctx, root)
	if err != nil {
		return fmt.Errorf("%s: %w", root, err)
	}
	for _, host := range hosts {
		for _, r := range s.Repos {
			if host.Module == r.Module {
				r.Host = host
			}
		}
	}
	s.top.Store(hosts[0])
	s.Store.Project, s.Store.Owner.Root = root, root
	return nil
}
