package undo

import (
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/policy/subpath"
)

// strangerID is how the kernel shows an owner that has no number in this user namespace.
const strangerID = 65534

// Shields is what a sandbox must not be able to change, since no undo could mend it.
type Shields struct {
	Views    []string          // directories, of which it gets views of its own
	ReadOnly map[string]string // files, and why
}

// isSmall reports whether an ignored directory can be saved whole. It stops looking once it knows.
func (s *scanner) isSmall(top string) bool {
	entries, bytes := 0, int64(0)
	for dirs := []string{top}; len(dirs) > 0; dirs = dirs[1:] {
		items, err := s.tree.ListAtMost(dirs[0], s.Bounds.IgnoredEntries-entries+1)
		entries += len(items)
		if entries > s.Bounds.IgnoredEntries || err != nil && !filetree.Missing(err) && !os.IsPermission(err) {
			return false
		}
		for _, item := range items {
			if item.IsDir() && !isDotGit(item.Path) {
				dirs = append(dirs, item.Path)
			}
			if item.IsRegular() {
				bytes += item.Size
			}
			if bytes > s.Bounds.IgnoredBytes || item.IsRegular() && item.Links > 1 {
				return false
			}
		}
	}
	return true
}

// Shields returns what the save will not hold, and the files whose change would also change one under another name.
func (d *Draft) Shields() (Shields, error) {
	files, views := map[string]string{}, map[string]bool{}
	for _, item := range d.odd {
		i, isListed := search(d.save.Entries, item.Path)
		switch {
		case !isListed:
		case item.Links > 1:
			files[item.Path] = "a hard link"
		case !d.canRead(d.save.Entries[i]):
			d.save.Entries[i].Keeping = Unreadable
		}
	}
	if d.mayExceed() { // otherwise git's answer can wait until the sandbox boots
		if _, err := d.toCopy(); err != nil {
			return Shields{}, d.cannotSave(err)
		}
	}
	for _, e := range d.save.Entries {
		switch {
		case e.Keeping == IgnoredDir:
			views[e.Path] = true
		case e.IsFile() && e.Keeping >= TooLarge: // from a directory that cannot be read, nothing can be removed
			files[e.Path] = e.Keeping.Why(d.Bounds)
		}
	}
	d.save.Shields = gather(files, views)
	return d.save.Shields, nil
}

func (d *Draft) canRead(e Entry) bool {
	content, _, err := open(d.tree, e)
	return err == nil && content.Close() == nil
}

func (d *Draft) mayExceed() bool {
	var total int64
	for _, e := range d.save.Entries {
		total += e.Stamp.Size
		if e.Stamp.Size > d.Bounds.File {
			return true
		}
	}
	return total > d.Bounds.Total || len(d.save.Entries) > d.Bounds.Files
}

// gather puts views in the place of many files, and of many views, from the deepest up.
func gather(files map[string]string, views map[string]bool) Shields {
	inDir := map[string]int{}
	for name := range files {
		dir := path.Dir(name)
		inDir[dir]++
		if inDir[dir] > maxPerDir && dir != "." {
			views[dir] = true
		}
	}
	isInView := func(name string) bool {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if views[dir] {
				return true
			}
		}
		return false
	}
	for {
		maps.DeleteFunc(files, func(name, _ string) bool { return isInView(name) })
		maps.DeleteFunc(views, func(name string, _ bool) bool { return isInView(name) })
		all := slices.AppendSeq(slices.Collect(maps.Keys(files)), maps.Keys(views))
		deepest := 0
		for _, name := range all {
			deepest = max(deepest, strings.Count(name, "/"))
		}
		if len(all) <= maxShields || deepest == 0 {
			return Shields{Views: slices.Sorted(maps.Keys(views)), ReadOnly: files}
		}
		for _, name := range all {
			if strings.Count(name, "/") == deepest {
				views[path.Dir(name)] = true
			}
		}
	}
}

// Covers reports whether name is shielded.
func (s Shields) Covers(name string) bool {
	return s.ReadOnly[name] != "" || subpath.Within(name, s.Views...)
}

// Notes returns the lines that tell the user of the shields.
func (s Shields) Notes() []string {
	var notes, files []string
	if len(s.Views) > 0 {
		notes = append(notes, "undo cannot save these, so the sandbox's changes there stay its own: "+
			strings.Join(some(s.Views), ", "))
	}
	for _, name := range slices.Sorted(maps.Keys(s.ReadOnly)) {
		files = append(files, name+"  ("+s.ReadOnly[name]+")")
	}
	if len(files) > 0 {
		notes = append(notes, "undo could not take back a change to these, so they are read-only in the sandbox:\n"+
			strings.Join(some(files), "\n"))
	}
	return notes
}

// some returns the first few of names, escaped, and the number of the others.
func some(names []string) []string {
	var shown []string
	for _, name := range names[:min(len(names), maxNamed)] {
		shown = append(shown, escape.Text(name))
	}
	if more := len(names) - maxNamed; more > 0 {
		shown = append(shown, fmt.Sprintf("and %d more", more))
	}
	return shown
}
