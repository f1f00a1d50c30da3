// Package standing says how sandboxes' work relates to the user's.
package standing

import (
	"cmp"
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
	var all []*tally
	for _, name := range names {
		if store, err := shadow.PeekOf(owner, name); err == nil && store.Works[store.Mode] != nil {
			all = append(all, &tally{store: store})
		}
	}
	if len(all) == 0 {
		return standings, nil
	}
	hosts, err := userside.Hosts(ctx, d, project)
	if err != nil || len(hosts) == 0 {
		return standings, err
	}
	for _, host := range hosts {
		if err := countUnmerged(ctx, host, all); err != nil {
			return standings, err
		}
	}
	if err := countBehind(ctx, hosts[0], all); err != nil {
		return standings, err
	}
	for _, t := range all {
		t.Head, t.Worked, t.Uncommitted = hosts[0].Head, t.store.HasWorked(), -1
		checkout := t.store.Works[shadow.Checkout]
		if checkout != nil && checkout.Uncommitted != nil {
			t.Uncommitted = *checkout.Uncommitted
		}
		clean := checkout == nil || t.Uncommitted == 0
		t.Merged = t.Commits == 0 && clean && !t.store.Works[t.store.Mode].Unsent
		standings[t.store.Name] = t.Standing
	}
	return standings, nil
}

// tally is the standing of one store, while it is worked out.
type tally struct {
	launchreview.Standing
	store *shadow.Store
}

// countUnmerged adds each store's unmerged commits in one repository. In the top, it finds the tip that a merge would
// take, and whether that conflicts.
func countUnmerged(ctx context.Context, host *hostgit.Repo, all []*tally) error {
	refs := map[shadow.Namespace][]hostgit.Ref{}
	var ids []string
	for _, ref := range host.Refs {
		if names, ok := shadow.NamespaceOf(ref.Name); ok && names.HoldsWork(ref.Name) {
			refs[names], ids = append(refs[names], ref), append(ids, ref.ID)
		}
	}
	for _, t := range all {
		ids = append(ids, t.store.NotItsWork(host)...)
	}
	unmerged, err := shadow.Unmerged(ctx, host, ids)
	isTop := host.Subdir == ""
	var open []hostgit.Ref
	for _, t := range all {
		hasMoved := host.Head != t.store.Works[t.store.Mode].Parts[0].Base
		for _, ref := range refs[t.store.Namespace()] {
			if _, isOpen := unmerged[ref.ID]; isOpen && isTop && hasMoved {
				open = append(open, ref)
			}
		}
	}
	outlooks := shadow.Outlooks(ctx, host, open)
	for _, t := range all {
		var tips []string
		for _, ref := range refs[t.store.Namespace()] {
			if !outlooks[ref.ID].Absorbed {
				tips = append(tips, ref.ID)
			}
		}
		commits := unmerged.Without(t.store.NotItsWork(host)...).Reach(tips...)
		t.Commits += len(commits)
		if isTop {
			t.Tip = t.store.Tip()
			if !commits[t.Tip] || outlooks[t.Tip].Absorbed {
				t.Tip = cmp.Or(t.store.StandsOn(), t.Tip)
			}
			t.Conflicts = outlooks[t.Tip].Conflicts
		}
	}
	return err
}

// countBehind reads the history once, back to the commit that all of the tips and HEAD have in common.
func countBehind(ctx context.Context, host *hostgit.Repo, all []*tally) error {
	var tips []string
	for _, t := range all {
		tips = append(tips, t.Tip)
	}
	present, err := host.Present(ctx, "commit", tips)
	if err != nil || host.Head == "" || len(present) == 0 {
		return err
	}
	present = append(present, host.Head)
	common, _ := host.Line(ctx, append([]string{"merge-base", "--octopus"}, present...)...) // there may be none
	graph, err := host.History(ctx, present, strings.Fields(common)...)
	for _, t := range all {
		t.Behind = len(graph.Without(t.Tip).Reach(host.Head))
	}
	return err
}
