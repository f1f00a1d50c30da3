// Package standing says how sandboxes' work relates to the user's.
package standing

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/identity"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/lazaret-launch/internal/workspace/userside"
)

// Of returns the standing of each of names that has a store in the project. It takes no lock.
func Of(
	ctx context.Context, d dirs.Dirs, dataRoot, project string, names []string,
) (map[string]launchreview.Standing, error) {
	standings := map[string]launchreview.Standing{}
	owner, found := identity.Find(dataRoot, project)
	if !found {
		return standings, nil
	}
	var all []*row
	for _, name := range names {
		if store, err := shadow.PeekOf(owner, name); err == nil && store.Works[store.Mode] != nil {
			all = append(all, &row{store: store})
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
	for _, r := range all {
		r.Head, r.Worked, r.Uncommitted = hosts[0].Head, r.store.HasWorked(), -1
		checkout := r.store.Works[shadow.Checkout]
		if checkout != nil && checkout.Uncommitted != nil {
			r.Uncommitted = *checkout.Uncommitted
		}
		for _, work := range r.store.Works {
			if len(work.Nested) > 0 { // each counts as one file, as a submodule does for git
				r.Uncommitted = max(r.Uncommitted, 0) + len(work.Nested)
			}
		}
		clean := r.Uncommitted == 0 || checkout == nil && r.Uncommitted < 0
		r.Merged = r.Commits == 0 && clean && !r.store.Works[r.store.Mode].Unsent
		standings[r.store.Name] = r.Standing
	}
	return standings, nil
}

// row is the standing of one store, while it is worked out.
type row struct {
	launchreview.Standing
	store *shadow.Store
}

// countUnmerged adds each store's unmerged commits in one repository.
func countUnmerged(ctx context.Context, host *hostgit.Repo, all []*row) error {
	var stores []*shadow.Store
	for _, r := range all {
		stores = append(stores, r.store)
	}
	weighed, err := shadow.Weigh(ctx, host, host.Refs, stores...)
	for i, work := range weighed {
		all[i].Commits += work.Unmerged
		if host.Subdir == "" {
			all[i].findTip(work.Items)
		}
	}
	return err
}

// findTip takes what a merge would: the agent's own branch, or if that has nothing new, wherever it stands.
func (r *row) findTip(items []shadow.Item) {
	r.Tip = r.store.Tip()
	if !slices.ContainsFunc(items, func(item shadow.Item) bool { return item.ID == r.Tip && item.Unmerged > 0 }) {
		r.Tip = cmp.Or(r.store.StandsOn(), r.Tip)
	}
	r.Conflicts = slices.ContainsFunc(items, func(item shadow.Item) bool { return item.ID == r.Tip && item.Conflicts })
}

// countBehind reads the history once, back to the commit that all of the tips and HEAD have in common.
func countBehind(ctx context.Context, host *hostgit.Repo, all []*row) error {
	var tips []string
	for _, r := range all {
		tips = append(tips, r.Tip)
	}
	present, err := host.Present(ctx, "commit", tips)
	if err != nil || host.Head == "" || len(present) == 0 {
		return err
	}
	present = append(present, host.Head)
	common, _ := host.Line(ctx, append([]string{"merge-base", "--octopus"}, present...)...) // there may be none
	graph, err := host.History(ctx, present, strings.Fields(common)...)
	for _, r := range all {
		r.Behind = len(graph.Without(r.Tip).Reach(host.Head))
	}
	return err
}
