package shadow

import (
	"context"
	"slices"

	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/identity"
)

// IsUsersBranch reports whether ref is the agent's branch, and the user is on it or has committed to it.
func (s *Store) IsUsersBranch(ctx context.Context, host *hostgit.Repo, ref hostgit.Ref) bool {
	if ref.Name != s.Namespace().Branch() {
		return false
	}
	if busy, err := host.CheckedOut(ctx, ref.Name); busy || err != nil {
		return true
	}
	for _, work := range s.Works {
		if slices.ContainsFunc(work.Parts, func(p *Part) bool {
			return p.Module == host.Module && (ref.ID == p.Branch || ref.ID == p.Published[ref.Name])
		}) {
			return false
		}
	}
	return s.IsUnmerged(ctx, host, ref)
}

// IsUnmerged reports whether a ref holds work that no branch of the user's does, or may.
func (s *Store) IsUnmerged(ctx context.Context, host *hostgit.Repo, ref hostgit.Ref) bool {
	tallies, err := Weigh(ctx, host, []hostgit.Ref{ref}, s)
	return err != nil || slices.ContainsFunc(tallies[0].Items, func(item Item) bool {
		return item.Unmerged > 0 || item.Absorbed
	})
}

// IsTaken reports whether another worktree of the project's repository has a sandbox of this name with these refs.
func (n Namespace) IsTaken(owner identity.Project, name string) bool {
	return newStore(owner, name).takenNamespaces()[n]
}
