package guard

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"lazaret/lazaret-launch/internal/workspace/guard/ledger"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/subpath"
)

// makeMountPoints writes the record, first so that no kill can leave a mount point unrecorded, and again to note
// which files and directories are the protected ones.
func (p *planner) makeMountPoints() error {
	views := slices.DeleteFunc(slices.Clone(p.views), func(v *view) bool { return v.ReadOnly })
	if len(views) == 0 {
		return nil
	}
	others, err := ledger.Others(p.StateDir, p.ID)
	if err != nil {
		return err
	}
	for _, v := range views {
		p.listPlaceholders(v, others)
	}
	if err := p.writeRecord(views); err != nil {
		return err
	}
	for _, v := range views {
		if err := p.makeMissing(v); err != nil {
			return fmt.Errorf("cannot make a mount point in %s: %w", v.Source, err)
		}
		for name, kind := range v.mounts {
			// A database's side files come and go.
			if kind != pinned && !p.databases[v.hostPath(name)] {
				v.Protected[name] = hostiledir.Identity(v.hostPath(name))
			}
		}
	}
	return p.writeRecord(views)
}

func (p *planner) writeRecord(views []*view) error {
	var r ledger.Record
	for _, v := range views {
		r.Trees = append(r.Trees, v.Tree)
	}
	return r.Write(p.StateDir, p.ID)
}

// missingIn returns the mount points that a view lacks, with true for a directory.
func (p *planner) missingIn(v *view) map[string]bool {
	missing := map[string]bool{}
	for name := range v.mounts {
		isDir, isWanted := p.missing[v.hostPath(name)]
		if _, err := v.dir.Lstat(name); isWanted && os.IsNotExist(err) {
			missing[name] = isDir
		}
	}
	return missing
}

func (p *planner) listPlaceholders(v *view, others map[string]ledger.Record) {
	names := v.PlaceholdersOf(others)
	for name := range p.missingIn(v) {
		for ; name != "."; name = path.Dir(name) {
			if _, err := v.dir.Lstat(name); err != nil {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		v.Placeholders = append(v.Placeholders, v.hostPath(name))
	}
}

func (p *planner) makeMissing(v *view) error {
	for name, isDir := range p.missingIn(v) {
		err := makeMountPoint(v.dir, name, isDir)
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) { // nor can the sandbox make it
			maps.DeleteFunc(v.mounts, func(other string, _ treatment) bool {
				_, err := v.dir.Lstat(other)
				return err != nil && subpath.Within(name, other)
			})
		} else if err != nil {
			return err
		}
	}
	return nil
}

func makeMountPoint(dir hostiledir.Dir, name string, isDir bool) error {
	if isDir {
		return dir.MkdirAll(name, 0o777)
	}
	if err := dir.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	return file.Close()
}

// removeMountPoints removes each one that is still empty and that no other sandbox has.
// Removing one takes the mount away from a sandbox that uses it.
func removeMountPoints(t *ledger.Tree, dir hostiledir.Dir, others map[string]ledger.Record) {
	inUse := t.PlaceholdersOf(others)
	for _, placeholder := range slices.Backward(t.Placeholders) {
		name, _ := filepath.Rel(t.Top, placeholder)
		info, err := dir.Lstat(name)
		isEmpty := err == nil && (info.IsDir() || info.Mode().IsRegular() && info.Size() == 0)
		if isEmpty && !slices.Contains(inUse, name) {
			_ = dir.Remove(name) // a directory stays if the user has put something in it
		}
	}
}
