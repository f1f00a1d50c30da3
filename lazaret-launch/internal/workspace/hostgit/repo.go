package hostgit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"lazaret/internal/fail"
	"lazaret/policy/gitconfig"
)

// ErrNoRepository says that a directory is not the top of a work tree.
var ErrNoRepository = errors.New("not a git repository")

// Repo is one of the user's repositories, as it was when opened. Its own commands run in the git directory.
type Repo struct {
	Git
	Top       string // the work tree
	GitDir    string
	CommonDir string // differs from GitDir in a linked worktree
	Subdir    string // a submodule's work tree, from the project's; "" for the top
	Module    string // a submodule's git directory, from the top's; "" for the top
	Objects   string
	Head      string // "" before the first commit
	Branch    string // the full name; "" if HEAD is detached or has no commit
	Refs      []Ref  // sorted by name
	Config    []gitconfig.Entry
	Opened    time.Time
	plain     Git
	paths     map[string]string
}

// Carried lists the files of a git directory that shape what git shows. Path knows where they are.
func Carried() []string {
	return []string{"shallow", "info/exclude", "info/attributes", "info/sparse-checkout"}
}

// Open reads the repository whose work tree is top.
func Open(ctx context.Context, g Git, top string) (*Repo, error) {
	if _, err := os.Lstat(filepath.Join(top, ".git")); err != nil {
		return nil, ErrNoRepository
	}
	r, err := open(ctx, g.Env("GIT_CEILING_DIRECTORIES="+filepath.Dir(top)), top)
	switch {
	case err == nil && r.Top != top:
		err = fmt.Errorf("its work tree is %s", r.Top)
	case err == nil:
		return r, nil
	case strings.Contains(err.Error(), "not a git repository"):
		return nil, ErrNoRepository
	}
	return nil, fail.Hint(fmt.Errorf("cannot read the repository in %s: %w", top, err),
		"make `git status` work there first")
}

// OpenAll reads the repository of the project at root, and then its submodules.
func OpenAll(ctx context.Context, root string) ([]*Repo, error) {
	git, err := New(root)
	if err != nil {
		return nil, err
	}
	top, err := Open(ctx, git, root)
	if err != nil {
		return nil, err
	}
	return append([]*Repo{top}, top.Submodules(ctx)...), nil
}

// open starts four processes at once, in dir.
func open(ctx context.Context, g Git, dir string) (*Repo, error) {
	g.dir = dir
	r := &Repo{Git: g, plain: g, Opened: time.Now(), paths: map[string]string{}}
	go func() { _, _ = g.installed() }() // the first confined command reports a failure
	var group errgroup.Group
	group.Go(func() (err error) { r.Config, err = r.ReadConfig(ctx); return err })
	group.Go(func() (err error) { r.Refs, err = r.ReadRefs(ctx); return err })
	if err := cmp.Or(r.locate(ctx), group.Wait()); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(r.Refs, func(ref Ref) bool { return ref.Current }); i >= 0 {
		r.Branch = r.Refs[i].Name
	}
	// Away from the real work tree, no file that a sandbox wrote (.gitattributes, .mailmap) changes what git says.
	r.Git = g.withoutHooks(r.Config).Env("GIT_DIR="+r.GitDir, "GIT_WORK_TREE="+r.GitDir)
	r.dir, r.fence = r.GitDir, r.newFence()
	return r, nil
}

// Submodules returns those that are checked out, at any depth, parents first. They are found from the git directory,
// which no sandbox can write, and never by following a .git in the work tree.
func (r *Repo) Submodules(ctx context.Context) []*Repo {
	var mu sync.Mutex
	var found []*Repo
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	var search func(dir string)
	search = func(dir string) {
		entries, _ := os.ReadDir(dir) // most repositories have none
		for _, entry := range entries {
			gitDir := filepath.Join(dir, entry.Name())
			if !entry.IsDir() {
				continue
			}
			if info, err := os.Lstat(filepath.Join(gitDir, "HEAD")); err != nil || info.IsDir() {
				search(gitDir) // a submodule's name may hold slashes
				continue
			}
			search(filepath.Join(gitDir, "modules"))
			group.Go(func() error {
				module, err := open(ctx, r.plain.Env("GIT_DIR="+gitDir), gitDir)
				if err != nil || !strings.HasPrefix(module.Top, r.Top+"/") || module.Top == gitDir {
					return nil //nolint:nilerr // it is not checked out
				}
				if info, err := os.Lstat(filepath.Join(module.Top, ".git")); err == nil && info.Mode().IsRegular() {
					module.Subdir = strings.TrimPrefix(module.Top, r.Top+"/")
					module.Module = strings.TrimPrefix(gitDir, r.GitDir+"/")
					mu.Lock()
					defer mu.Unlock()
					found = append(found, module)
				}
				return nil
			})
		}
	}
	search(filepath.Join(r.GitDir, "modules"))
	_ = group.Wait()
	slices.SortFunc(found, func(a, b *Repo) int {
		return cmp.Or(cmp.Compare(a.Top, b.Top), cmp.Compare(a.GitDir, b.GitDir))
	})
	return slices.CompactFunc(found, func(a, b *Repo) bool { return a.Top == b.Top })
}

func (r *Repo) locate(ctx context.Context) error {
	names := append(Carried(), "index", "objects")
	args := []string{"rev-parse", "--show-toplevel", "--absolute-git-dir", "--git-common-dir"}
	for _, name := range names {
		args = append(args, "--git-path", name)
	}
	output, err := r.Line(ctx, append(args, "--quiet", "--verify", "HEAD")...)
	if err != nil && !No(err) {
		return err
	}
	lines := strings.Split(output, "\n")
	if err == nil {
		r.Head, lines = lines[len(lines)-1], lines[:len(lines)-1]
	}
	if len(lines) != len(names)+3 {
		return errors.New("its path holds a line break")
	}
	for i, line := range lines {
		if !filepath.IsAbs(line) {
			lines[i] = filepath.Join(r.dir, line)
		}
	}
	for i, line := range lines[3:] {
		r.paths[names[i]] = line
	}
	r.Top, r.GitDir = lines[0], lines[1]
	if r.CommonDir, err = filepath.EvalSymlinks(lines[2]); err != nil {
		return err
	}
	r.paths["hooks"] = filepath.Join(r.CommonDir, "hooks") // git would answer with our own core.hooksPath
	r.Objects, err = filepath.EvalSymlinks(r.paths["objects"])
	return err
}

// Path returns where the repository keeps "index", "hooks" or one of Carried.
func (r *Repo) Path(name string) string { return r.paths[name] }

// ReadConfig lists the settings as they are now. Outside a repository, those are the user's and the system's.
func (g Git) ReadConfig(ctx context.Context) ([]gitconfig.Entry, error) {
	output, err := g.Run(ctx, gitconfig.ListArgs()...)
	isOurs := func(e gitconfig.Entry) bool { return e.Scope == "command" }
	return slices.DeleteFunc(gitconfig.ParseList(output), isOurs), err
}

// ParseConfig parses the text of one config file, outside any repository and without its includes.
func (g Git) ParseConfig(ctx context.Context, text string) ([]gitconfig.Entry, error) {
	g.fence = &fence{}
	output, err := g.Input(text).Run(ctx, append(gitconfig.ListArgs(), "--no-includes", "--file", "-")...)
	entries := gitconfig.ParseList(output)
	for i := range entries {
		entries[i].Scope = "local"
	}
	return entries, err
}

// Stores returns the repository's object directory, then each alternate that it borrows from.
func (r *Repo) Stores() ([]string, error) {
	stores := []string{r.Objects}
	for i := 0; i < len(stores); i++ {
		listed, _ := os.ReadFile(filepath.Join(stores[i], "info", "alternates")) // most have none
		for line := range strings.SplitSeq(string(listed), "\n") {
			if unquoted, err := strconv.Unquote(line); err == nil {
				line = unquoted
			}
			if line == "" || line[0] == '#' {
				continue
			}
			if !filepath.IsAbs(line) {
				line = stores[i] + "/" + line
			}
			if store, err := filepath.EvalSymlinks(line); err == nil && !slices.Contains(stores, store) {
				stores = append(stores, store)
			}
		}
		// A store is shown to the sandbox whole, so a line that names the home directory must not get through.
		if filepath.Base(stores[i]) != "objects" || len(stores) > maxAlternates {
			cause := fmt.Sprintf("%s borrows objects from %s, which is not a git object directory or is one too many",
				r.Top, stores[i])
			return nil, fail.New(cause, "check objects/info/alternates in its git directory")
		}
	}
	return stores, nil
}

// LFS is the directory of the repository's large files.
func (r *Repo) LFS() string {
	storage := cmp.Or(gitconfig.Last(r.Config, "lfs.storage"), "lfs")
	if !filepath.IsAbs(storage) {
		storage = filepath.Join(r.CommonDir, storage)
	}
	return filepath.Join(storage, "objects")
}

// Partial reports whether the repository may lack objects that a remote has promised.
func (r *Repo) Partial() bool {
	return slices.ContainsFunc(r.Config, func(e gitconfig.Entry) bool {
		promisor := strings.HasPrefix(e.Key, "remote.") && strings.HasSuffix(e.Key, ".promisor")
		return promisor || e.Key == "extensions.partialclone"
	})
}

// Named lists what the repository makes git run or read as config, its own hooks directory included.
func (r *Repo) Named(home string) gitconfig.Named {
	named := gitconfig.Paths(r.Config, r.Top, home)
	named.Hooks = append(named.Hooks, r.Path("hooks"))
	return named
}
