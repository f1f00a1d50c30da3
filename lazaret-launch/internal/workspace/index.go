package workspace

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
)

// index is what the user's repository, its submodules and its worktrees in the project track: each entry, by its name
// in the project. No sandbox can change that. It is read when it is first needed.
type index func() (map[string]indexEntry, error)

type indexEntry struct{ mode, id string }

func newIndex(ctx context.Context, project string, hosts []*hostgit.Repo) index {
	return sync.OnceValues(func() (map[string]indexEntry, error) {
		byName := map[string]indexEntry{}
		for _, tree := range workTrees(project, hosts) {
			entries, err := tree.git.Index(tree.index).Fields(ctx, "ls-files", "-z", "--stage")
			if err != nil {
				return nil, fmt.Errorf("cannot read %s: %w", tree.index, err)
			}
			for _, entry := range entries {
				mode, rest, _ := strings.Cut(entry, " ")
				id, _, _ := strings.Cut(rest, " ")
				_, name, _ := strings.Cut(entry, "\t")
				byName[path.Join(tree.dir, name)] = indexEntry{mode, id}
			}
		}
		return byName, nil
	})
}

// workTree is a directory of the project that one of the user's indexes describes.
type workTree struct {
	git        hostgit.Git
	dir, index string
}

func workTrees(project string, hosts []*hostgit.Repo) []workTree {
	var trees []workTree
	for _, host := range hosts {
		trees = append(trees, workTree{host.Git, host.Subdir, host.Path("index")})
		linked, _ := os.ReadDir(filepath.Join(host.CommonDir, "worktrees")) // most repositories have none
		for _, entry := range linked {
			gitDir := filepath.Join(host.CommonDir, "worktrees", entry.Name())
			text, _ := os.ReadFile(filepath.Join(gitDir, "gitdir"))
			dotGit := strings.TrimSpace(string(text))
			if !filepath.IsAbs(dotGit) {
				dotGit = filepath.Join(gitDir, dotGit)
			}
			if dir, ok := strings.CutPrefix(filepath.Dir(dotGit), project+"/"); ok && len(text) > 0 {
				trees = append(trees, workTree{host.Git, dir, filepath.Join(gitDir, "index")})
			}
		}
	}
	return trees
}

// has is false if the index cannot be read, which hides more and not less.
func (i index) has(name string) bool {
	entries, _ := i()
	return entries[name].mode != ""
}

// hasContent reports whether some tracked file is this blob.
func (i index) hasContent(id string) bool {
	entries, _ := i()
	for _, entry := range entries {
		if entry.id == id {
			return true
		}
	}
	return false
}

func (i index) gitlinks() ([]string, error) {
	entries, err := i()
	var names []string
	for name, entry := range entries {
		if entry.mode == changes.Gitlink {
			names = append(names, name)
		}
	}
	return names, err
}
