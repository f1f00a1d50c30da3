package changes

import (
	"context"
	"maps"
	"slices"
	"strings"

	"lazaret/lazaret-launch/internal/workspace/hostgit"
)

// PastTitle is what the lines of a Past are listed under.
const PastTitle = "Only in the commits in between"

// Past is what some commits hold, and the comparison of their two ends does not show. It travels with them.
// The lines are escaped, and sorted by path.
type Past struct {
	Risky []string // those of the paths that would ask, had they stayed
	Lines []string // every path
}

// Past looks at the commits of way, which lead from one commit or tree to tips. dir is put before each path.
func (j Judge) Past(
	ctx context.Context, git hostgit.Git, dir string, way hostgit.Graph, from string, tips ...string,
) (Past, error) {
	if len(way) <= 1 {
		return Past{}, nil
	}
	versions, err := versionsIn(ctx, git, way)
	if err != nil {
		return Past{}, err
	}
	before, err := ReadTree(ctx, git, from)
	if err != nil {
		return Past{}, err
	}
	shown := map[string]bool{}
	for _, tip := range tips {
		list, err := Between(ctx, git, from, tip)
		if err != nil {
			return Past{}, err
		}
		for _, c := range list {
			shown[c.Path] = shown[c.Path] || c.New.Mode != Absent
			delete(versions, Change{Path: c.Path, New: c.New})
		}
	}
	what := map[string]string{}
	var passing []Change
	for c := range versions {
		switch c.Old = before[c.Path]; {
		case c.Old == c.New:
		case shown[c.Path]:
			what[c.Path] = "an earlier version"
		case c.Old.Mode == "":
			what[c.Path], passing = "added, and removed again", append(passing, c)
		default:
			what[c.Path], passing = "changed on the way", append(passing, c)
		}
	}
	var past Past
	for _, name := range slices.Sorted(maps.Keys(what)) {
		past.Lines = append(past.Lines, line(dir, name, what[name]))
	}
	findings, err := j.check(ctx, git, passing)
	for _, f := range findings {
		past.Risky = append(past.Risky, line(dir, f.Path, append(f.Whys, "only in the commits in between")...))
	}
	slices.Sort(past.Risky)
	past.Risky = slices.Compact(past.Risky)
	return past, err
}

// versionsIn returns what each commit has at a path and none of its parents does, as changes without an old side.
func versionsIn(ctx context.Context, git hostgit.Git, commits hostgit.Graph) (map[Change]bool, error) {
	ids := strings.Join(slices.Collect(maps.Keys(commits)), "\n") + "\n"
	fields, err := git.Input(ids).Fields(ctx,
		"diff-tree", "--stdin", "-r", "-z", "-c", "--root", "--no-commit-id", "--no-renames", "--ignore-submodules=none")
	versions := map[Change]bool{}
	for ; len(fields) >= 2; fields = fields[2:] {
		// A colon for each parent; then the modes and the ids, each the parents' and then the commit's; then a status.
		parents := strings.Count(fields[0], ":")
		raw := strings.Fields(strings.TrimLeft(fields[0], ":"))
		if len(raw) == 2*parents+3 && raw[parents] != Absent {
			versions[Change{Path: fields[1], New: Entry{raw[parents], raw[2*parents+1]}}] = true
		}
	}
	return versions, err
}
