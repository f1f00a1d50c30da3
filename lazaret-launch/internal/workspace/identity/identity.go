// Package identity gives each project a key that stays the same when its folder is moved or renamed.
// All that is stored for a project is filed under that key. Each worktree of a repository is a project of its own.
//
// It never runs git, since the repository may be hostile.
package identity

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"lazaret/internal/fail"
	"lazaret/internal/filelock"
	"lazaret/internal/state/record"
)

const (
	// format is the version of a project's record.
	format = 1
	// recordName starts with a dot, which no sandbox's name does.
	recordName = ".project.json"

	// WorkRecord is the file in a WorkDir that describes it, and WorkFormat the version of both.
	WorkRecord = "work.json"
	WorkFormat = 1
)

var records = record.Kind[entry]{Version: format, Remedy: "delete that file; the work beside it is kept"}

// WorkDir holds one sandbox's git directories and checkout.
func WorkDir(dataRoot, key, name string) string { return filepath.Join(registry(dataRoot), key, name) }

// WorkRemedy says what to do about a WorkDir whose record is damaged.
func WorkRemedy(dir string) string {
	return "the work is still in " + dir + " (but run no git or build there); " +
		"`lazaret-launch discard " + filepath.Base(dir) + "` sets it aside, or use another --name"
}

// Project is a folder that Lazaret has stored something for.
type Project struct {
	Key  string // safe as a file name
	Root string // where it was last seen
	Dir  string // holds its stores

	traits traits
}

// entry is a Project on disk.
type entry struct {
	Format int    `json:"format"`
	Root   string `json:"root"`
	traits
}

func registry(dataRoot string) string { return filepath.Join(dataRoot, ".work") }

// Lock keeps other processes from registering a project or choosing a name for its refs.
func Lock(dataRoot string) (filelock.Lock, error) {
	if err := os.MkdirAll(registry(dataRoot), 0o700); err != nil {
		return filelock.Lock{}, unwritable(err)
	}
	lock, err := filelock.Take(context.Background(), registry(dataRoot), filelock.Exclusive)
	return lock, unwritable(err)
}

func unwritable(err error) error {
	return fail.Hint(err, "check that the storage directory is writable and that its disk has room")
}

// Of returns the project at root, and registers it if it is new.
func Of(dataRoot, root string) (Project, error) {
	if p, found := match(dataRoot, root); found && p.upToDate(root) {
		return p, nil
	}
	lock, err := Lock(dataRoot)
	if err != nil {
		return Project{}, err
	}
	defer lock.Release()
	p, found := match(dataRoot, root)
	if !found {
		if p, err = reserve(dataRoot, root); err != nil {
			return Project{}, err
		}
	}
	p.Root, p.traits = root, markAndRead(root)
	return p, unwritable(p.save())
}

// Find is Of for a verb that only looks: it registers no new project.
func Find(dataRoot, root string) (Project, bool) {
	p, found := match(dataRoot, root)
	if found && !p.upToDate(root) {
		if moved, err := Of(dataRoot, root); err == nil {
			return moved, true
		}
		p.Root = root // a full disk must not hide the work
	}
	return p, found
}

// All lists every project, in the order of their keys.
func All(dataRoot string) []Project {
	all, _ := list(dataRoot) // see Damage
	return all
}

// WithKey returns one of All.
func WithKey(dataRoot, key string) (Project, bool) {
	p, err := read(dataRoot, key)
	return p, err == nil
}

// Damage names the records that cannot be read. Find and All pass over their projects.
func Damage(dataRoot string) error {
	_, err := list(dataRoot)
	return err
}

func list(dataRoot string) ([]Project, error) {
	var all []Project
	var errs []error
	dirs, _ := os.ReadDir(registry(dataRoot)) // no directory, no projects
	for _, dir := range dirs {
		p, err := read(dataRoot, dir.Name())
		if err == nil {
			all = append(all, p)
		} else if dir.IsDir() && !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
	}
	return all, errors.Join(errs...)
}

// Gone reports whether the project is no longer where it was last seen. Any verb that runs in its new place finds it.
func (p Project) Gone() bool {
	info, err := os.Stat(p.Root)
	return err != nil || !info.IsDir() || !p.traits.fitInPlace(readTraits(p.Root))
}

// SharesRefsWith reports whether the two are worktrees of one repository.
func (p Project) SharesRefsWith(other Project) bool {
	if other.Gone() {
		return p.traits.Repository != "" && p.traits.Repository == other.traits.Repository
	}
	_, common := gitDirs(p.Root)
	_, otherCommon := gitDirs(other.Root)
	return common != "" && common == otherCommon
}

// WasWorktreeOf reports whether p was added to the other's repository as a worktree, and whether git has removed it
// since. One that was only moved, with or without git, is not removed.
func (p Project) WasWorktreeOf(other Project) (was, isRemoved bool) {
	_, common := gitDirs(other.Root)
	if p.traits.Worktree == p.traits.Repository || p.traits.Repository != readLine(common, markName) {
		return false, false
	}
	worktrees, _ := os.ReadDir(filepath.Join(common, "worktrees")) // git removes the directory with the last one
	return true, !slices.ContainsFunc(worktrees, func(worktree fs.DirEntry) bool {
		return readLine(filepath.Join(common, "worktrees", worktree.Name()), markName) == p.traits.Worktree
	})
}

func (p Project) upToDate(root string) bool {
	gitDir, _ := gitDirs(root)
	unmarked := gitDir != "" && p.traits.Worktree == ""
	return p.Root == root && !unmarked && p.traits == readTraits(root)
}

// match prefers the project that was last seen at root, then one that has moved there.
// A copy of a project that is still in its place is a new project.
func match(dataRoot, root string) (Project, bool) {
	here := readTraits(root)
	if p, err := read(dataRoot, pathKey(root)); err == nil && p.Root == root && p.traits.same(here) {
		return p, true
	}
	all := All(dataRoot)
	for _, matches := range []func(Project) bool{
		func(p Project) bool { return p.Root == root && p.traits.same(here) },
		func(p Project) bool { return p.traits.sameFolder(here) && !p.traits.same(readTraits(p.Root)) },
		func(p Project) bool { return p.traits.same(here) && !p.traits.same(readTraits(p.Root)) },
		func(p Project) bool { return p.Root == root && p.traits.fitInPlace(here) },
	} {
		for _, p := range all {
			if matches(p) {
				return p, true
			}
		}
	}
	return Project{}, false
}

// reserve picks a key. The plain one is taken if another project once lay at root.
func reserve(dataRoot, root string) (Project, error) {
	key := pathKey(root)
	for n := 2; ; n++ {
		_, err := read(dataRoot, key)
		if errors.Is(err, fs.ErrNotExist) {
			p := Project{Key: key, Dir: filepath.Join(registry(dataRoot), key)}
			return p, unwritable(os.MkdirAll(p.Dir, 0o700))
		} else if err != nil {
			return Project{}, err
		}
		key = fmt.Sprintf("%s-%d", pathKey(root), n)
	}
}

func read(dataRoot, key string) (Project, error) {
	p := Project{Key: key, Dir: filepath.Join(registry(dataRoot), key)}
	stored, err := records.Read(filepath.Join(p.Dir, recordName))
	if errors.Is(err, fs.ErrNotExist) {
		stored.Root, err = rootOfStores(p.Dir)
	}
	p.Root, p.traits = stored.Root, stored.traits
	return p, err
}

// rootOfStores finds a project that has no record, as in the first release, where only each store knew the path.
func rootOfStores(dir string) (string, error) {
	type store struct {
		Project string `json:"project"`
	}
	dirs, _ := os.ReadDir(dir) // no directory, no stores
	for _, name := range dirs {
		s, err := record.Kind[store]{Version: WorkFormat}.Read(filepath.Join(dir, name.Name(), WorkRecord))
		if err == nil && s.Project != "" {
			return s.Project, nil
		}
	}
	return "", fs.ErrNotExist
}

func (p Project) save() error {
	return records.WriteDurable(filepath.Join(p.Dir, recordName), entry{Format: format, Root: p.Root, traits: p.traits})
}
