package hostgit

import (
	"context"
	"maps"
	"slices"
	"strings"
)

// Graph is a part of the history: each commit with its parents. It answers for many refs what git answers for one.
type Graph map[string][]string

// History returns the commits that tips reach and that limits do not. limits are arguments of git rev-list.
// A tip that the repository lacks is passed over.
func (g Git) History(ctx context.Context, tips []string, limits ...string) (Graph, error) {
	graph := Graph{}
	if len(tips) == 0 {
		return graph, nil
	}
	args := append([]string{"rev-list", "--parents", "--ignore-missing", "--stdin", "--not"}, limits...)
	output, err := g.Input(strings.Join(tips, "\n")+"\n").Run(ctx, args...)
	for line := range strings.Lines(output) {
		ids := strings.Fields(line)
		graph[ids[0]] = ids[1:]
	}
	return graph, err
}

// Reach returns the commits of the graph that tips reach, themselves included.
func (g Graph) Reach(tips ...string) map[string]bool {
	reached := map[string]bool{}
	for open := slices.Clone(tips); len(open) > 0; {
		id := open[len(open)-1]
		open = open[:len(open)-1]
		if parents, held := g[id]; held && !reached[id] {
			reached[id] = true
			open = append(open, parents...)
		}
	}
	return reached
}

// Without returns the graph less all that tips reach.
func (g Graph) Without(tips ...string) Graph {
	reached, rest := g.Reach(tips...), maps.Clone(g)
	maps.DeleteFunc(rest, func(id string, _ []string) bool { return reached[id] })
	return rest
}

// Outside returns those of ids that no tip contains, with two processes however many there are.
func (g Git) Outside(ctx context.Context, ids, tips []string) ([]string, error) {
	commits, err := g.Commits(ctx, ids)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	revisions := slices.Clone(ids)
	for _, tip := range tips {
		revisions = append(revisions, "^"+tip)
	}
	graph, err := g.History(ctx, revisions)
	var outside []string
	for i, commit := range commits {
		if _, held := graph[commit]; held || commit == "" {
			outside = append(outside, ids[i])
		}
	}
	return outside, err
}

// Has reports whether the repository is known to have a commit.
func (g Git) Has(ctx context.Context, commit string) bool {
	present, _ := g.Present(ctx, "commit", []string{commit})
	return len(present) == 1
}

// Present returns those of ids that the repository has as objects of this kind.
func (g Git) Present(ctx context.Context, kind string, ids []string) ([]string, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	output, err := g.Input(strings.Join(ids, "\n")+"\n").
		Run(ctx, "cat-file", "--batch-check=%(objectname) %(objecttype)")
	var present []string
	for line := range strings.Lines(output) {
		if id, ok := strings.CutSuffix(line, " "+kind+"\n"); ok {
			present = append(present, id)
		}
	}
	return present, err
}
