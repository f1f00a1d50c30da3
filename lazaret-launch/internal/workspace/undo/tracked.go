package undo

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/policy/attributes"
	"lazaret/policy/subpath"
)

// hostOf returns the innermost repository that holds name, or nil.
func (p Project) hostOf(name string) *hostgit.Repo {
	for _, host := range slices.Backward(p.Hosts) {
		if host.Subdir == "" || subpath.Within(name, host.Subdir) {
			return host
		}
	}
	return nil
}

func (s *Save) sameHeads(other *Save) bool { return s.Format != 0 && maps.Equal(s.Heads, other.Heads) }

// tracked is what git knows of the project's files. It is read when first needed: a launch that finds every file as
// the last save did asks git nothing.
type tracked struct {
	project    Project
	load       func() (map[*hostgit.Repo]*repoFiles, error)
	dirs       func() map[string]bool
	background sync.WaitGroup
}

type repoFiles struct {
	head  changes.Tree
	index map[string]changes.Indexed
	exact bool // nothing converts, so a file that git found clean has the bytes of its blob
}

func newTracked(ctx context.Context, p Project) *tracked {
	t := &tracked{project: p}
	t.load = sync.OnceValues(func() (map[*hostgit.Repo]*repoFiles, error) { return readRepos(ctx, p.Hosts) })
	t.dirs = sync.OnceValue(t.listDirs)
	return t
}

func (t *tracked) prefetch() { t.background.Go(func() { _, _ = t.load() }) }

func (t *tracked) wait() { t.background.Wait() }

func readRepos(ctx context.Context, hosts []*hostgit.Repo) (map[*hostgit.Repo]*repoFiles, error) {
	const atOnce = 4
	repos := map[*hostgit.Repo]*repoFiles{}
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, host := range hosts {
		files := &repoFiles{}
		repos[host] = files
		group.Go(func() (err error) {
			files.index, err = changes.ReadIndex(ctx, host.Git, host.Path("index"))
			return err
		})
		group.Go(func() (err error) {
			if files.head, err = changes.ReadTree(ctx, host.Git, host.Head); err != nil {
				return err
			}
			texts, err := files.head.Texts(ctx, host.Git, attributes.File)
			texts["/"] = changes.Attributes(host)
			files.exact = err == nil && !attributes.MayConvert(host.Config, texts)
			return nil //nolint:nilerr // a partial clone may lack them, and the files are then read
		})
	}
	return repos, group.Wait()
}

// lookUp returns the repository that holds name, and the name within it.
func (t *tracked) lookUp(name string) (*repoFiles, string) {
	host := t.project.hostOf(name)
	repos, err := t.load() // keep reports a failure
	if host == nil || err != nil {
		return &repoFiles{}, name
	}
	return repos[host], strings.TrimPrefix(name, host.Subdir+"/")
}

// has reports whether git tracks name, or something below it.
func (t *tracked) has(name string) bool {
	repo, inside := t.lookUp(name)
	_, staged := repo.index[inside]
	_, committed := repo.head[inside]
	return staged || committed || t.dirs()[name]
}

func (t *tracked) listDirs() map[string]bool {
	dirs := map[string]bool{}
	repos, _ := t.load() // as in lookUp
	for host, repo := range repos {
		for name := range repo.index {
			for dir := path.Dir(path.Join(host.Subdir, name)); !dirs[dir]; dir = path.Dir(dir) {
				dirs[dir] = true
			}
		}
	}
	return dirs
}
