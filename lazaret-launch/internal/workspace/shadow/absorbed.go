package shadow

import (
	"context"
	"strings"

	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
)

// Outlooks returns, by commit, what merging each of some refs of sandboxes would come to.
// Only a branch can count as absorbed, and only by a branch of the user's.
func Outlooks(ctx context.Context, top *hostgit.Repo, refs []hostgit.Ref) map[string]changes.Outlook {
	var tips []string
	for _, ref := range refs {
		if !strings.HasPrefix(ref.Name, "refs/lazaret/") {
			tips = append(tips, ref.ID)
		}
	}
	outlooks := changes.Outlooks(ctx, top, tips)
	if _, isAgents := NamespaceOf(top.Branch); isAgents || top.Branch == "" {
		for tip, outlook := range outlooks {
			outlooks[tip] = changes.Outlook{Conflicts: outlook.Conflicts}
		}
	}
	return outlooks
}

// markAbsorbed takes work for merged that the user has by its content. It starts no process while HEAD is where the
// work began.
func (s *Shadow) markAbsorbed(ctx context.Context, items []Item) {
	var refs []hostgit.Ref
	for _, item := range items {
		if item.Repo == s.Repos[0] && item.Unmerged > 0 && item.Repo.Host.Head != item.Repo.Base {
			refs = append(refs, hostgit.Ref{Name: item.Ref, ID: item.ID})
		}
	}
	if len(refs) == 0 {
		return
	}
	outlooks := Outlooks(ctx, s.Repos[0].Host, refs)
	for i, item := range items {
		if outlooks[item.ID].Absorbed {
			items[i].Unmerged, items[i].Absorbed = 0, true
		}
	}
}
