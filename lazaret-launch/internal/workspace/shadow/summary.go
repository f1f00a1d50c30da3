package shadow

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/policy/subpath"
)

// Item is a ref of the sandbox's on the host.
type Item struct {
	Repo     *Repo
	Ref      string
	ID       string
	Unmerged int  // commits that no branch of the user's holds
	Absorbed bool // the user has its content, as after a squash, so that none counts as unmerged
}

// Items lists the refs that hold the sandbox's work, the agent's own branch first.
func (s *Shadow) Items(ctx context.Context) ([]Item, error) {
	var items []Item
	for _, r := range s.Repos {
		refs, err := r.Host.ReadRefs(ctx, s.Names().All()...)
		if err != nil {
			return nil, err
		}
		refs = slices.DeleteFunc(refs, func(ref hostgit.Ref) bool { return !s.Names().HoldsWork(ref.Name) })
		counts, err := countUnmerged(ctx, r.Host, refs, s.Store.NotItsWork(r.Host))
		if err != nil {
			return nil, err
		}
		for i, ref := range refs {
			items = append(items, Item{Repo: r, Ref: ref.Name, ID: ref.ID, Unmerged: counts[i]})
		}
	}
	s.markAbsorbed(ctx, items)
	return items, nil
}

func countUnmerged(ctx context.Context, host *hostgit.Repo, refs []hostgit.Ref, others []string) ([]int, error) {
	ids := make([]string, len(refs))
	for i, ref := range refs {
		ids[i] = ref.ID
	}
	commits, err := host.Commits(ctx, ids) // a tag names its commit
	if err != nil {
		return nil, err
	}
	unmerged, err := Unmerged(ctx, host, slices.Concat(ids, others))
	unmerged = unmerged.Without(others...)
	counts := make([]int, len(refs))
	for i, commit := range commits {
		counts[i] = len(unmerged.Reach(commit))
	}
	return counts, err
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

// NotItsWork returns the commits of one repository whose history is not the store's unmerged work, even if no branch
// holds them: where the work began, and in a submodule, which a merge leaves on no branch, the user's HEAD.
func (s *Store) NotItsWork(host *hostgit.Repo) []string {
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
