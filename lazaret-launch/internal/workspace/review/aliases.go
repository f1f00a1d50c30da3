package review

import (
	"path"

	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/filetree"
)

// aliases recognises the other spellings that lead to some files, on a file system that ignores letter case.
// It does not go by inode numbers, since some such file systems give each spelling its own.
type aliases struct {
	tree   filetree.Tree
	looks  map[look]bool
	listed map[string]map[string]bool // by directory
}

// look is the same under every spelling.
type look struct{ size, modified int64 }

func newAliases(tree filetree.Tree, files map[string]filetree.Stamp) aliases {
	a := aliases{tree: tree, looks: map[look]bool{}, listed: map[string]map[string]bool{}}
	for _, file := range files {
		a.looks[look{file.Size, file.Modified}] = true
	}
	return a
}

// has reports whether what was found at name looks like one of the files, and is not listed under that name.
func (a aliases) has(name string, found filetree.Stamp) bool {
	return found.Exists() && a.looks[look{found.Size, found.Modified}] && !a.isListed(name)
}

func (a aliases) isListed(name string) bool {
	if name == "." {
		return true
	}
	dir := path.Dir(name)
	if a.listed[dir] == nil {
		a.listed[dir] = map[string]bool{}
		items, _ := a.tree.List(dir) // what counts as absent is neither removed nor overwritten
		for _, item := range items {
			a.listed[dir][item.Path] = true
		}
	}
	return a.listed[dir][name] && a.isListed(dir)
}

// forgetAliases leaves a file that the merge only spells anew found under one name, the one that it has now.
// Otherwise it would pass for the new file and be removed as the old one.
func (m *move) forgetAliases() {
	added, deleted := map[string]filetree.Stamp{}, map[string]filetree.Stamp{}
	for _, c := range m.changes {
		if c.Old.Mode == changes.Absent {
			added[c.Path] = m.found[c.Path]
		} else if c.New.Mode == changes.Absent {
			deleted[c.Path] = m.found[c.Path]
		}
	}
	forget := func(files map[string]filetree.Stamp, others aliases) {
		for name, found := range files {
			if others.has(name, found) {
				m.found[name] = filetree.Stamp{}
			}
		}
	}
	forget(added, newAliases(m.tree, deleted))
	forget(deleted, newAliases(m.tree, added))
}
