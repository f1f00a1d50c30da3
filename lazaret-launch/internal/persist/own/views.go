package own

import (
	"os"
	"path/filepath"
)

// ViewChanges is the part of a view's directory that holds what the sandbox wrote.
const ViewChanges = "changes"

// View returns the directory in which the sandbox's view of a project's directory is kept. target is its path inside.
func (s Store) View(target string) string { return filepath.Join(s.root, "views", Encode(target)) }

// ChangedViews lists the targets of the views in which the sandbox has changed something.
func (s Store) ChangedViews() []string {
	var targets []string
	entries, _ := os.ReadDir(filepath.Join(s.root, "views")) // no directory, no views
	for _, entry := range entries {
		target := Decode(entry.Name())
		if changes, _ := os.ReadDir(filepath.Join(s.View(target), ViewChanges)); len(changes) > 0 {
			targets = append(targets, target)
		}
	}
	return targets
}
