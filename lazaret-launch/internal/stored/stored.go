// Package stored answers what is stored for a sandbox. Package shelf discards and restores that.
//
//	<data_root>/.work/<project>/<name>/     its git directories and checkout (package shadow)
//	<data_root>/.own/<project>/<name>/      its layers, conversations and services' data (package own)
//	<state>/outcomes/<name>.<project>/      its status, log and task (package outcome)
//
// It also has refs in the user's repository. This package runs no git, and reads nothing that a sandbox wrote.
package stored

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/filelock"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/lazaret-launch/internal/workspace/identity"
)

// lockWait is how long a verb waits for another verb, or for a sandbox that is ending.
const lockWait = 30 * time.Second

// Project holds the sandboxes of one project. Its Key is "" if nothing was ever stored for it.
type Project struct {
	identity.Project
	DataRoot, StateDir string
}

// At returns the project that lies at root now.
func At(stateDir, dataRoot, root string) Project {
	project, known := identity.Find(dataRoot, root)
	if !known {
		project = identity.Project{Root: root}
	}
	return Project{project, dataRoot, stateDir}
}

// Others lists the other projects of the same storage directory.
func (p Project) Others() []Project {
	var others []Project
	for _, project := range identity.All(p.DataRoot) {
		if project.Key != p.Key {
			others = append(others, Project{project, p.DataRoot, p.StateDir})
		}
	}
	return others
}

// Names lists the sandboxes that have anything stored, whether or not their records can be read.
func (p Project) Names() []string {
	if p.Key == "" {
		return nil
	}
	names := slices.Concat(p.NamesWithWork(), own.Names(p.DataRoot, p.Key), outcome.Names(p.StateDir, p.Key))
	slices.Sort(names)
	return slices.Compact(names)
}

// NamesWithWork lists those for which HasWork is true.
func (p Project) NamesWithWork() []string {
	var names []string
	entries, _ := os.ReadDir(p.Dir) // no directory, no work
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names
}

// Has reports whether anything is stored under a name.
func (p Project) Has(name string) bool { return slices.Contains(p.Names(), name) }

// HasWork reports whether the sandbox has a git directory. Outside a repository it has none.
func (p Project) HasWork(name string) bool {
	_, err := os.Lstat(filepath.Join(p.Dir, name))
	return p.Key != "" && err == nil
}

// Lock keeps launches and other verbs from a sandbox's work. It is the lock that shadow.Take takes.
func (p Project) Lock(ctx context.Context, name string) (filelock.Lock, error) {
	busy := fail.New("another Lazaret process is using "+name,
		"let it finish and try again; `lazaret-launch ps` shows what is running")
	ctx, cancel := context.WithTimeoutCause(ctx, lockWait, busy)
	defer cancel()
	return filelock.Take(ctx, identity.WorkDir(p.DataRoot, p.Key, name)+".lock", filelock.Exclusive)
}
