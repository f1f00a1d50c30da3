package prepared

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/lazaret-launch/internal/setup/results"
)

// before is a new checkout as it was when the command started.
type before struct {
	inputs         string
	files, modules listing
}

// A listing holds the entries of a tree by their paths.
type listing map[string]fs.FileInfo

// walk visits start, which need not exist, and all beneath it. It leaves out a git directory at the top.
func walk(top, start string, visit func(name string, info fs.FileInfo) error) error {
	err := filepath.Walk(filepath.Join(top, start), func(file string, info fs.FileInfo, err error) error {
		name, _ := filepath.Rel(top, file)
		if err != nil || name == ".git" && info.IsDir() {
			return cmp.Or(err, fs.SkipDir)
		}
		return visit(name, info)
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func list(top, start string) (listing, error) {
	found := listing{}
	return found, walk(top, start, func(name string, info fs.FileInfo) error {
		found[name] = info
		return nil
	})
}

// Survey comes just before the command starts in a sandbox that makes a result.
func (s *Sandbox) Survey(places Places) (err error) {
	if s.before.inputs, err = s.digest(places.Workspace); err != nil {
		return err
	}
	if s.before.files, err = list(places.Workspace, "."); err != nil {
		return err
	}
	s.before.modules, err = list(places.Git, "modules")
	return err
}

// A difference is what the command did to a tree. A new directory stands for all that is in it.
type difference struct{ dirs, added, changed, removed []string }

// compare is for a tree that no sandbox can write any more. An empty directory that was filled counts as new: it is a
// submodule's.
func compare(earlier listing, top, start string) (d difference, err error) {
	left, hadEntries := maps.Clone(earlier), map[string]bool{".": true}
	for name := range earlier {
		hadEntries[path.Dir(name)] = true
	}
	err = walk(top, start, func(name string, now fs.FileInfo) error {
		was, existed := earlier[name]
		existed = existed && was.IsDir() == now.IsDir()
		if existed {
			delete(left, name)
		}
		switch {
		case now.IsDir() && (!existed || !hadEntries[name] && size(filepath.Join(top, name)).entries > 0):
			d.dirs = append(d.dirs, name)
			return fs.SkipDir
		case now.IsDir():
		case !existed:
			d.added = append(d.added, name)
		case !os.SameFile(was, now) || was.Mode() != now.Mode() || !was.ModTime().Equal(now.ModTime()):
			d.changed = append(d.changed, name)
		}
		return nil
	})
	for _, name := range slices.Sorted(maps.Keys(left)) {
		if _, parentIsGone := left[path.Dir(name)]; !parentIsGone {
			d.removed = append(d.removed, name)
		}
	}
	return d, err
}

type weight struct{ entries, bytes int64 }

func (w weight) isCopied() bool { return w.entries <= maxCopiedEntries && w.bytes <= maxCopiedBytes }

// size stops counting once the directory is too large to be copied.
func size(dir string) (w weight) {
	_ = filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || !w.isCopied() {
			return fs.SkipAll
		}
		if info, err := entry.Info(); err == nil && file != dir {
			w.entries++
			if info.Mode().IsRegular() {
				w.bytes += info.Size()
			}
		}
		return nil
	})
	return w
}

// sortDirs says which of the new directories are mounted and which are copied.
func sortDirs(names []string, weights map[string]weight) (mounted, small []string) {
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(weights[a].bytes, weights[b].bytes) })
	var sum weight
	for i, name := range names {
		with := weight{sum.entries + weights[name].entries, sum.bytes + weights[name].bytes}
		if with.isCopied() || len(mounted)+len(names)-i > maxMounts {
			sum, small = with, append(small, name)
		} else {
			mounted = append(mounted, name)
		}
	}
	slices.Reverse(small) // in place they are mounted too, the largest first
	return mounted, small
}

// Harvest makes a result of all that the command has written, once its sandbox is dead. It works in scratch, and
// leaves there what is to be deleted. moveLayer moves the sandbox's own layer into the result.
func (s *Sandbox) Harvest(places Places, scratch, commit string, kept []string, moveLayer func(own.Store) error) error {
	draft := own.At(filepath.Join(scratch, "result"))
	r := results.Result{
		Format: results.Format, Name: s.Wish.Facts + "-" + strings.ToLower(rand.Text()[:8]), Facts: s.Wish.Facts,
		Base: s.Wish.Base, Commit: commit, Inputs: s.before.inputs, Kept: kept,
	}
	if err := errors.Join(draft.Open(), moveLayer(draft)); err != nil {
		return err
	}
	for _, name := range []string{"dirs", servicesName} {
		if err := move(s.Store.Root(), name, filepath.Join(draft.Root(), name)); err != nil && !os.IsNotExist(err) {
			return err
		}
	}
	if err := errors.Join(s.takeFiles(places, draft, &r), s.takeModules(places, draft, &r)); err != nil {
		return err
	}
	return s.Cache.Add(draft, r, scratch)
}

func (s *Sandbox) takeFiles(places Places, draft own.Store, r *results.Result) error {
	d, err := compare(s.before.files, places.Workspace, ".")
	errs := []error{err}
	weights := map[string]weight{}
	for _, name := range d.dirs {
		target := draft.Dir(path.Join(plan.Workspace, name))
		switch {
		case path.Base(name) == "__pycache__": // it goes by its sources' times, which differ in each checkout
		case !utf8.ValidString(name) || len(filepath.Base(target)) > maxEncodedName:
			d.added = append(d.added, name)
		default:
			weights[name] = size(filepath.Join(places.Workspace, name))
			errs = append(errs, move(places.Workspace, name, target))
		}
	}
	for part, names := range map[string][]string{addedName: d.added, changedName: d.changed} {
		for _, name := range names {
			errs = append(errs, move(places.Workspace, name, filepath.Join(draft.Root(), part, name)))
		}
	}
	r.Mounted, r.Small = sortDirs(slices.Sorted(maps.Keys(weights)), weights)
	r.Mounted = append(plan.InWorkspace(s.Plan.SandboxDirs), r.Mounted...)
	r.Added, r.Changed, r.Removed = d.added, d.changed, d.removed
	return errors.Join(errs...)
}

// maxEncodedName leaves room in a file's name for what an overlay's records add.
const maxEncodedName = 220

func (s *Sandbox) takeModules(places Places, draft own.Store, r *results.Result) error {
	d, err := compare(s.before.modules, places.Git, "modules")
	for _, name := range d.dirs {
		isRepositorysPart := s.before.modules[path.Join(path.Dir(name), "HEAD")] != nil && path.Base(name) != "modules"
		if !isRepositorysPart && !strings.Contains(name, "/objects/") {
			r.Modules = append(r.Modules, name)
			err = errors.Join(err, move(places.Git, name, filepath.Join(draft.Root(), gitName, name)))
		}
	}
	return err
}

func move(top, name, target string) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	return os.Rename(filepath.Join(top, name), target)
}
