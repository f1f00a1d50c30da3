package changes

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"

	"lazaret/internal/escape"
	"lazaret/lazaret-launch/internal/workspace/guard/hooked"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/ignore"
	"lazaret/policy/risk"
)

// The search for symlinks that no commit holds covers the top and its dot-directories, within these bounds.
const (
	maxLinkDepth   = 2
	maxLinkEntries = 2000
)

// Risks returns a line for each path that the host may act on unasked, among the changes from one commit or tree of
// the repository to another, and what only the commits on the way hold. from is "" if there is no commit yet.
// The lines are escaped, and sorted by path.
func Risks(ctx context.Context, host *hostgit.Repo, home, from, to string, way hostgit.Graph) ([]string, Past, error) {
	git := host.Online()
	from, err := OrEmpty(ctx, git, from)
	if err != nil {
		return nil, Past{}, err
	}
	before, err := ReadTree(ctx, git, from)
	if err != nil {
		return nil, Past{}, err
	}
	judge, err := NewJudge(ctx, host, home, before)
	if err != nil {
		return nil, Past{}, err
	}
	list, err := Between(ctx, git, from, to)
	if err != nil {
		return nil, Past{}, err
	}
	risky, err := judge.Risks(ctx, git, "", list)
	if err != nil {
		return nil, Past{}, err
	}
	past, err := judge.Past(ctx, git, "", way, from, to)
	return risky, past, err
}

// Judge knows what surrounds the changes to one repository.
type Judge struct {
	risk.Project
	Rules       ignore.Rules
	Uncommitted bool // the changes are in no commit
}

// NewJudge reads the surroundings of changes that start from the tree before.
func NewJudge(ctx context.Context, host *hostgit.Repo, home string, before Tree) (Judge, error) {
	rules, err := before.IgnoreRules(ctx, host)
	if err != nil {
		return Judge{}, err
	}
	committed, err := before.Links(ctx, host.Online())
	links := LocalLinks(host.Top)
	maps.Copy(links, committed)
	project := risk.Project{Named: hooked.Paths(host.Top, host.Named(home)), Links: links}
	return Judge{Project: project, Rules: rules}, err
}

// Risks returns a line for each change that asks. git can read the new blobs, and dir is put before each path.
func (j Judge) Risks(ctx context.Context, git hostgit.Git, dir string, list []Change) ([]string, error) {
	findings, err := j.check(ctx, git, list)
	var lines []string
	for _, finding := range findings {
		lines = append(lines, line(dir, finding.Path, finding.Whys...))
	}
	return lines, err
}

func line(dir, name string, whys ...string) string {
	return escape.Text(path.Join(dir, name) + "  (" + strings.Join(whys, "; ") + ")")
}

func (j Judge) check(ctx context.Context, git hostgit.Git, list []Change) ([]risk.Finding, error) {
	added := Tree{}
	for _, c := range list {
		added[c.Path] = c.New
	}
	targets, err := added.Links(ctx, git)
	if err != nil {
		return nil, err
	}
	contents, err := contentsOf(ctx, git, list)
	if err != nil {
		return nil, err
	}
	facts := make([]risk.Change, len(list))
	for i, c := range list {
		facts[i] = risk.Change{
			Path: c.Path, Old: kind(c.Old), New: kind(c.New), Target: targets[c.Path], Uncommitted: j.Uncommitted,
			OldContent: contents[c.Old.ID], NewContent: contents[c.New.ID], Executable: c.New.Mode == Executable,
		}
		facts[i].Ignored = facts[i].Old == risk.Absent && j.Rules.Ignores(c.Path, c.New.Mode == Gitlink)
	}
	return risk.Check(facts, j.Project), nil
}

func kind(e Entry) risk.Kind {
	switch e.Mode {
	case Absent, "":
		return risk.Absent
	case Symlink:
		return risk.Symlink
	case Gitlink:
		return risk.Gitlink
	}
	return risk.File
}

// LocalLinks finds the symlinks that users make for themselves, such as an ignored .envrc that leads to a tracked
// file. A sandbox that adds one can only make more changes ask.
func LocalLinks(top string) map[string]string {
	links := map[string]string{}
	tree, err := hostiledir.Open(top)
	if err != nil {
		return links
	}
	defer tree.Release()
	var search func(dir string, depth int)
	search = func(dir string, depth int) {
		entries, _ := tree.List(dir, maxLinkEntries) // what was read still counts
		for _, entry := range entries {
			name := path.Join(dir, entry.Name())
			if entry.Type() == fs.ModeSymlink {
				target, _ := os.Readlink(filepath.Join(top, name)) // if it has gone, it leads nowhere
				if inside, ok := strings.CutPrefix(target, top+"/"); ok {
					target = strings.Repeat("../", depth) + inside
				}
				if target != "" {
					links[name] = target
				}
			} else if entry.IsDir() && name[0] == '.' && name != ".git" && depth < maxLinkDepth {
				search(name, depth+1)
			}
		}
	}
	search(".", 0)
	return links
}
