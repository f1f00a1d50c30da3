package ledger

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/subpath"
)

// KeepLost is how long the record of a directory that cannot be found waits for it to turn up.
const KeepLost = 30 * 24 * time.Hour

// Find looks for a tree that nobody holds: where it was, then wherever one renamed part of that path would put it.
func (t *Tree) Find() string {
	candidates := []string{t.Moved, t.Top}
	if i := slices.IndexFunc(candidates, t.isAt); i >= 0 {
		return candidates[i]
	}
	if t.IsLost {
		return ""
	}
	for renamed := t.Top; renamed != "/"; renamed = filepath.Dir(renamed) {
		siblings, _ := os.ReadDir(filepath.Dir(renamed)) // it may be gone too
		for _, sibling := range siblings {
			candidate := filepath.Join(filepath.Dir(renamed), sibling.Name(), t.Top[len(renamed):])
			if sibling.IsDir() && hostiledir.Identity(candidate) == t.Identity {
				return candidate
			}
		}
	}
	return ""
}

// Unfinished reports whether Resume has work. If dir lies in a tree that was lost, it first notes where that is now.
func Unfinished(stateDir, dir string) bool {
	others, _ := Others(stateDir, "") // the next verb looks again
	found := false
	for id, r := range others {
		for i := range r.Trees {
			t := &r.Trees[i]
			if r.Attempts == 0 {
				break
			}
			if top := t.topAbove(dir); top != "" && top != t.Moved {
				t.Moved = top
				_ = r.Write(stateDir, id)
			}
			found = found || !t.IsLost || t.Find() != "" || time.Since(r.Since) > KeepLost
		}
	}
	return found
}

// PlaceholdersOf returns the names in this tree that the sandboxes of these records use as mount points.
func (t *Tree) PlaceholdersOf(others map[string]Record) []string {
	var names []string
	for _, r := range others {
		for _, other := range r.Trees {
			top := t.Top
			if hostiledir.IsLasting(t.Identity) && other.Identity == t.Identity {
				top = other.Top // it may have been moved between the two launches
			}
			for _, placeholder := range other.Placeholders {
				if name, ok := subpath.Relative(placeholder, top); ok && name != "." && r.Attempts == 0 {
					names = append(names, name)
				}
			}
		}
	}
	return names
}

// MountPoints returns the names in a project that exist only because sandboxes mount something there.
func MountPoints(stateDir, project string) []string {
	others, _ := Others(stateDir, "") // the caller then takes them for the user's
	t := NewTree(project)
	names := t.PlaceholdersOf(others)
	slices.Sort(names)
	return slices.Compact(names)
}
