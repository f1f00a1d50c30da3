package workspace

import (
	"context"
	"fmt"
	"path"
	"strings"
	"sync"

	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
)

// index is what the user's repository and its submodules track: each mode, by its name in the project. No sandbox can
// change that. It is read when it is first needed.
type index func() (map[string]string, error)

func newIndex(ctx context.Context, project string, hosts []*hostgit.Repo) index {
	return sync.OnceValues(func() (map[string]string, error) {
		modes := map[string]string{}
		for _, host := range hosts {
			entries, err := host.Index(host.Path("index")).Fields(ctx, "ls-files", "-z", "--stage")
			if err != nil {
				return nil, fmt.Errorf("cannot read the index of %s: %w", host.Top, err)
			}
			for _, entry := range entries {
				mode, _, _ := strings.Cut(entry, " ")
				_, name, _ := strings.Cut(entry, "\t")
				modes[path.Join(dirOf(project, host), name)] = mode
			}
		}
		return modes, nil
	})
}

// dirOf returns where a repository's work tree is in the project; "" for the top.
func dirOf(project string, host *hostgit.Repo) string {
	return strings.TrimPrefix(strings.TrimPrefix(host.Top, project), "/")
}

// has is false if the index cannot be read, which hides more and not less.
func (i index) has(name string) bool {
	modes, _ := i()
	return modes[name] != ""
}

func (i index) gitlinks() ([]string, error) {
	modes, err := i()
	var names []string
	for name, mode := range modes {
		if mode == changes.Gitlink {
			names = append(names, name)
		}
	}
	return names, err
}
