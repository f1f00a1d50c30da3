package shadow

import (
	"context"
	"fmt"
	"strings"

	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/policy/subpath"
)

// Describe says in a few words what an item is.
func (s *Shadow) Describe(item Item) string {
	names, commits := s.Names(), Count(item.Unmerged, "new commit")
	what := commits + " on " + Display(item.Ref)
	switch {
	case item.Ref == names.Remote(names.Branch()):
		what += " (" + Display(names.Branch()) + " is checked out here, has commits of yours, or cannot be made)"
	case subpath.Within(item.Ref, names.Own("stash")):
		what = "a stash, as " + item.Ref + "; to restore it: git stash apply " + hostgit.Short(item.ID)
	case subpath.Within(item.Ref, names.Own("kept")):
		what = "earlier work, as " + item.Ref
	}
	return item.Repo.Label() + what
}

// Count writes a number with its noun.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Summary returns a line for each piece of unmerged work, and for work that has not arrived.
// It starts no process if the sandbox has committed nothing.
func (s *Shadow) Summary(ctx context.Context) []string {
	const shown = 8
	var lines []string
	worked := false
	for _, r := range s.Repos {
		worked = worked || len(r.Published) > 0
		if r.pending != nil {
			reason, _, _ := strings.Cut(r.pending.Error(), "\n")
			lines = append(lines, r.Label()+"some of the agent's work has not reached your repository: "+reason,
				"it is kept in the sandbox's git directory, "+
					"and tried again by diff, merge and the next launch as "+s.Store.Name)
		}
	}
	if !worked {
		return lines
	}
	items, err := s.Items(ctx)
	if err != nil {
		return append(lines, "cannot list the agent's work: "+err.Error())
	}
	count := 0
	for _, item := range items {
		if item.Unmerged == 0 {
			continue
		}
		if count++; count <= shown {
			lines = append(lines, s.Describe(item))
		}
		if item.Ref == s.Names().Own("stash/"+hostgit.Short(item.ID)) && s.Mode == InPlace && count <= shown {
			lines[len(lines)-1] += " (it may hold uncommitted work of yours)"
		}
	}
	if count > shown {
		lines = append(lines, "and "+Count(count-shown, "more ref"))
	}
	return lines
}
