package shadow

import (
	"context"
	"slices"
	"strings"

	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
)

// Item is a ref of the sandbox's on the host.
type Item struct {
	Repo     *Repo // set by Items
	Ref      string
	ID       string
	Unmerged int // commits that no branch of the user's holds; none if it is absorbed
	changes.Outlook
}

// Tally is one store's work in one repository.
type Tally struct {
	Items    []Item
	Unmerged int // the commits of all the items, each counted once
}

// Items lists the refs that hold the sandbox's work, the agent's own branch first.
func (s *Shadow) Items(ctx context.Context) ([]Item, error) {
	var items []Item
	for _, r := range s.Repos {
		refs, err := r.Host.ReadRefs(ctx, s.Names().All()...)
		if err != nil {
			return nil, err
		}
		tallies, err := Weigh(ctx, r.Host, refs, s.Store)
		if err != nil {
			return nil, err
		}
		for _, item := range tallies[0].Items {
			item.Repo = r
			items = append(items, item)
		}
	}
	return items, nil
}

// Weigh returns a tally for each store, of those of refs that hold its work. It starts further processes only for work
// that conflicts or has been squashed, and tries no merge while HEAD is where the work began.
func Weigh(ctx context.Context, host *hostgit.Repo, refs []hostgit.Ref, stores ...*Store) ([]Tally, error) {
	refs = slices.DeleteFunc(slices.Clone(refs), func(ref hostgit.Ref) bool {
		names, isAgents := NamespaceOf(ref.Name)
		return !isAgents || !names.HoldsWork(ref.Name)
	})
	var ids, others []string
	for _, store := range stores {
		for _, ref := range store.among(refs) {
			ids = append(ids, ref.ID)
		}
		others = append(others, store.notItsWork(host)...)
	}
	commits, err := host.Commits(ctx, ids) // a tag names its commit
	if err != nil {
		return nil, err
	}
	commitOf := map[string]string{}
	for i, id := range ids {
		commitOf[id] = commits[i]
	}
	unmerged, err := Unmerged(ctx, host, slices.Concat(ids, others))
	if err != nil {
		return nil, err
	}
	outlooks := outlooksOf(ctx, host, refs, stores, unmerged)
	tallies := make([]Tally, len(stores))
	for i, store := range stores {
		own := unmerged.Without(store.notItsWork(host)...)
		var tips []string
		for _, ref := range store.among(refs) {
			item := Item{Ref: ref.Name, ID: ref.ID, Outlook: outlooks[ref.ID]}
			if !item.Absorbed {
				item.Unmerged = len(own.Reach(commitOf[ref.ID]))
				tips = append(tips, commitOf[ref.ID])
			}
			tallies[i].Items = append(tallies[i].Items, item)
		}
		tallies[i].Unmerged = len(own.Reach(tips...))
	}
	return tallies, nil
}

// among returns those of refs that are the store's.
func (s *Store) among(refs []hostgit.Ref) []hostgit.Ref {
	return slices.DeleteFunc(slices.Clone(refs), func(ref hostgit.Ref) bool {
		names, _ := NamespaceOf(ref.Name)
		return names != s.Namespace()
	})
}

// outlooksOf returns, by commit, what merging each unmerged branch of the stores would come to.
// Only a branch of the top can count as absorbed, and only by a branch of the user's.
func outlooksOf(
	ctx context.Context, host *hostgit.Repo, refs []hostgit.Ref, stores []*Store, unmerged hostgit.Graph,
) map[string]changes.Outlook {
	var tips []string
	for _, store := range stores {
		if work := store.Works[store.Mode]; work == nil || host.Subdir != "" || host.Head == work.Parts[0].Base {
			continue
		}
		for _, ref := range store.among(refs) {
			if _, isOpen := unmerged[ref.ID]; isOpen && !strings.HasPrefix(ref.Name, "refs/lazaret/") {
				tips = append(tips, ref.ID)
			}
		}
	}
	outlooks := changes.Outlooks(ctx, host, tips)
	if _, isAgents := NamespaceOf(host.Branch); isAgents || host.Branch == "" {
		for tip, outlook := range outlooks {
			outlooks[tip] = changes.Outlook{Conflicts: outlook.Conflicts}
		}
	}
	return outlooks
}

// Unmerged returns the history of tips that no branch of the user's holds, here or under its own name on a remote.
// A detached HEAD, a tag or a branch that the work was pushed to is a way to look at it, and no merge.
func Unmerged(ctx context.Context, host *hostgit.Repo, tips []string) (hostgit.Graph, error) {
	own := map[string]bool{"HEAD": true} // a remote's default branch
	for _, ref := range host.Refs {
		if name, ok := strings.CutPrefix(ref.Name, "refs/heads/"); ok && !strings.HasPrefix(name, "lazaret/") {
			own[name] = true
		}
	}
	revisions := slices.DeleteFunc(slices.Clone(tips), func(id string) bool { return id == "" })
	if len(revisions) == 0 {
		return hostgit.Graph{}, nil
	}
	for _, ref := range host.Refs {
		rest, isRemote := strings.CutPrefix(ref.Name, "refs/remotes/")
		if remote, branch, _ := strings.Cut(rest, "/"); isRemote && remote != "lazaret" && own[branch] {
			revisions = append(revisions, "^"+ref.ID)
		}
	}
	return host.History(ctx, revisions, "--exclude=lazaret/*", "--branches")
}

// notItsWork returns the commits of one repository whose history is not the store's unmerged work, even if no branch
// holds them: where the work began, and in a submodule, which a merge leaves on no branch, the user's HEAD.
func (s *Store) notItsWork(host *hostgit.Repo) []string {
	var ids []string
	if host.Subdir != "" {
		ids = append(ids, host.Head)
	}
	for _, work := range s.Works {
		for _, part := range work.Parts {
			if part.Module == host.Module && !part.OnAgents {
				ids = append(ids, part.Base)
			}
		}
	}
	return ids
}

// isOnAgentsWork reports whether the user's HEAD may be a commit of this store's that no branch of theirs holds.
func (s *Store) isOnAgentsWork(host *hostgit.Repo) bool {
	if host.Branch != "" {
		_, isAgents := NamespaceOf(host.Branch)
		return isAgents
	}
	for _, work := range s.Works {
		if top := work.Parts[0]; top.OnAgents || len(top.Published) > 0 {
			return true
		}
	}
	return false
}
