// Package standing says how sandboxes' work relates to the user's.
package standing

import (
	"context"
	"strings"

	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/identity"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/lazaret-launch/internal/workspace/userside"
)

// Of returns the standing of each of names that has a store in the project. It takes no lock, and starts further
// git processes only for a name that conflicts or has been squashed.
func Of(
	ctx context.Context, d dirs.Dirs, dataRoot, project string, names []string,
) (map[string]launchreview.Standing, error) {
	standings := map[string]launchreview.Standing{}
	owner, found := identity.Find(dataRoot, project)
	if !found {
		return standings, nil
	}
	var stores []*shadow.Store
	for _, name := range names {
		if store, err := shadow.PeekOf(owner, name); err == nil && store.Works[store.Mode] != nil {
			stores = append(stores, store)
		}
	}
	if len(stores) == 0 {
		return standings, nil
	}
	hosts, err := userside.Hosts(ctx, d, project)
	if err != nil || len(hosts) == 0 {
		return standings, err
	}
	commits := make([]int, len(stores))
	conflicting := map[string]bool{}
	for _, host := range hosts {
		if err := countUnmerged(ctx, host, stores, commits, conflicting); err != nil {
			return standings, err
		}
	}
	behind, err := countBehind(ctx, hosts[0], stores)
	if err != nil {
		return standings, err
	}
	for i, store := range stores {
		standing := launchreview.Standing{
			Commits: commits[i], Uncommitted: -1, Behind: behind[i], Head: hosts[0].Head, Tip: store.Tip(),
			Worked: store.HasWorked(), Conflicts: conflicting[store.Tip()],
		}
		checkout := store.Works[shadow.Checkout]
		if checkout != nil && checkout.Uncommitted != nil {
			standing.Uncommitted = *checkout.Uncommitted
		}
		clean := checkout == nil || standing.Uncommitted == 0
		standing.Merged = standing.Commits == 0 && clean && !store.Works[store.Mode].Unsent
		standings[store.Name] = standing
	}
	return standings, nil
}

// countUnmerged adds to each store's count its unmerged commits in one repository, and notes the tips that conflict.
func countUnmerged(
	ctx context.Context, host *hostgit.Repo, stores []*shadow.Store, counts []int, conflicting map[string]bool,
) error {
	refs := map[shadow.Namespace][]hostgit.Ref{}
	var all []string
	for _, ref := range host.Refs {
		if names, ok := shadow.NamespaceOf(ref.Name); ok && names.HoldsWork(ref.Name) {
			refs[names], all = append(refs[names], ref), append(all, ref.ID)
		}
	}
	for _, store := range stores {
		all = append(all, store.NotItsWork(host)...)
	}
	unmerged, err := shadow.Unmerged(ctx, host, all)
	var open []hostgit.Ref
	for _, store := range stores {
		for _, ref := range refs[store.Namespace()] {
			if _, isOpen := unmerged[ref.ID]; isOpen && host.Subdir == "" &&
				host.Head != store.Works[store.Mode].Parts[0].Base {
				open = append(open, ref)
			}
		}
	}
	outlooks := shadow.Outlooks(ctx, host, open)
	for i, store := range stores {
		var tips []string
		for _, ref := range refs[store.Namespace()] {
			if conflicting[ref.ID] = outlooks[ref.ID].Conflicts; !outlooks[ref.ID].Absorbed {
				tips = append(tips, ref.ID)
			}
		}
		counts[i] += len(unmerged.Without(store.NotItsWork(host)...).Reach(tips...))
	}
	return err
}

// countBehind reads the history once, back to the commit that all of the branches and HEAD have in common.
func countBehind(ctx context.Context, host *hostgit.Repo, stores []*shadow.Store) ([]int, error) {
	behind, tips := make([]int, len(stores)), make([]string, len(stores))
	for i, store := range stores {
		tips[i] = store.Tip()
	}
	present, err := host.Present(ctx, "commit", tips)
	if err != nil || host.Head == "" || len(present) == 0 {
		return behind, err
	}
	present = append(present, host.Head)
	common, _ := host.Line(ctx, append([]string{"merge-base", "--octopus"}, present...)...) // there may be none
	graph, err := host.History(ctx, present, strings.Fields(common)...)
	users := graph.Reach(host.Head)
	for i, tip := range tips {
		behind[i] = len(users)
		for id := range graph.Reach(tip) {
			if users[id] {
				behind[i]--
			}
		}
	}
	return behind, err
}
