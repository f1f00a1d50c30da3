// Package results holds the results of set-ups. It runs no git.
//
// A result is all that one run of the command wrote, on a commit of the user's. It is laid out as a sandbox's store
// (package own), lies beneath the sandboxes that start from it, and never changes:
//
//	<data_root>/.setup/<project key>/<facts>-<random>/
//	    result.json       the Result; each sandbox that has it holds a link to this file
//	    root/, homes/     what it wrote outside the workspace
//	    dirs/<path>       each directory that it made in the workspace, and those of sandbox_dirs
//	    added/, changed/  the other files that it wrote there
//	    git/              the repositories of the submodules that it initialised
//	    services/         their data
//
// All but result.json is hostile. Only a keeper can move or delete it, since some files belong to subordinate ids.
package results

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"lazaret/internal/atomicfile"
	"lazaret/internal/filelock"
	"lazaret/internal/state/record"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/policy/subpath"
)

// Format is the version of a result's layout, and of a stamp.
const Format = 2

const (
	recordName = "result.json"
	lockSuffix = ".lock"
)

var records = record.Kind[Result]{Version: Format}

// Result describes one. Its paths are relative to the workspace.
type Result struct {
	Format int    `json:"format"`
	Name   string `json:"name"`
	Facts  string `json:"facts"` // see Wish
	Base   string `json:"base"`
	Commit string `json:"commit"`
	Inputs string `json:"inputs"` // their Digest, before the command ran

	Mounted []string `json:"mounted"` // directories that no sandbox gets a copy of
	Small   []string `json:"small"`   // those that a private checkout does
	Added   []string `json:"added"`
	Changed []string `json:"changed"`
	Removed []string `json:"removed"`
	Modules []string `json:"modules"` // relative to the git directory
	Kept    []string `json:"kept"`    // absolute: the top directories in which it wrote
}

// Written lists all that the command wrote or removed in the workspace.
func (r Result) Written() []string {
	return slices.Concat(r.Mounted, r.Small, r.Added, r.Changed, r.Removed)
}

// Survives reports whether the result still holds on a commit that differs from its own in these files.
func (r Result) Survives(changed, inputs []string) bool {
	written := r.Written()
	return !slices.ContainsFunc(changed, func(name string) bool {
		overlaps := func(other string) bool { return subpath.Within(name, other) || subpath.Within(other, name) }
		return covers(inputs, name) || slices.ContainsFunc(written, overlaps)
	})
}

// MayChange reports whether what a checkout is given may change its inputs, as an updated lock file does.
func (r Result) MayChange(inputs []string) bool {
	given := slices.Concat(r.Small, r.Added, r.Changed, r.Removed)
	return slices.ContainsFunc(given, func(name string) bool { return bearsOn(inputs, name) })
}

// Cache is the results of one project.
type Cache struct{ dir string }

// CacheOf takes the project's lasting identity.
func CacheOf(dataRoot, projectKey string) Cache {
	return Cache{filepath.Join(dataRoot, ".setup", projectKey)}
}

// Store returns the files of a result.
func (c Cache) Store(name string) own.Store { return own.At(filepath.Join(c.dir, name)) }

func (c Cache) record(name string) string { return filepath.Join(c.dir, name, recordName) }

// Read fails with fs.ErrNotExist for a result that cannot be used.
func (c Cache) Read(name string) (Result, error) {
	r, err := records.Read(c.record(name))
	if err != nil || r.Format != Format || r.Name != name {
		return Result{}, fs.ErrNotExist
	}
	return r, nil
}

// newestFirst lists the cache's directories.
func (c Cache) newestFirst() []fs.FileInfo {
	var found []fs.FileInfo
	entries, _ := os.ReadDir(c.dir) // no directory, no results
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.IsDir() {
			found = append(found, info)
		}
	}
	slices.SortFunc(found, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return found
}

// With lists the results that were made for these facts, the last used first.
func (c Cache) With(facts string) []Result {
	var results []Result
	for _, info := range c.newestFirst() {
		if !strings.HasPrefix(info.Name(), facts) {
			continue
		}
		if r, err := c.Read(info.Name()); err == nil {
			results = append(results, r)
		}
	}
	return results
}

// Turn waits until no other launch is making a result for these facts. It calls waiting if one is.
func (c Cache) Turn(ctx context.Context, facts string, waiting func()) (filelock.Lock, error) {
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return filelock.Lock{}, err
	}
	file := filepath.Join(c.dir, facts+lockSuffix)
	lock, err := filelock.Try(file, filelock.Exclusive)
	if !errors.Is(err, filelock.ErrHeld) {
		return lock, err
	}
	waiting()
	return filelock.Take(ctx, file, filelock.Exclusive)
}

// Pin keeps a result for as long as the file link exists, wherever that is moved.
func (c Cache) Pin(name, link string) error {
	lock, err := filelock.Take(context.Background(), c.dir, filelock.Shared)
	if err != nil {
		return err
	}
	defer lock.Release()
	_ = os.Chtimes(c.Store(name).Root(), time.Now(), time.Now()) // at worst it is dropped too soon
	_ = os.Remove(link)
	return os.Link(c.record(name), link)
}

// Add takes in a finished result, and moves those that it makes surplus into the directory bin.
func (c Cache) Add(draft own.Store, r Result, bin string) error {
	err := records.Write(filepath.Join(draft.Root(), recordName), r)
	if err = errors.Join(err, os.MkdirAll(c.dir, 0o700)); err != nil {
		return err
	}
	// After a loss of power, a result with empty files would be handed to every later task.
	if err := atomicfile.FlushDisk(draft.Root()); err != nil {
		return err
	}
	lock, err := filelock.Take(context.Background(), c.dir, filelock.Exclusive)
	if err != nil {
		return err
	}
	defer lock.Release()
	spare := keptResults - 1
	for _, info := range c.newestFirst() {
		var stat syscall.Stat_t
		isResult := syscall.Stat(c.record(info.Name()), &stat) == nil
		switch {
		case isResult && stat.Nlink > 1:
		case isResult && spare > 0:
			spare--
		default:
			_ = os.Rename(c.Store(info.Name()).Root(), filepath.Join(bin, info.Name())) // the next result tries again
		}
	}
	return os.Rename(draft.Root(), c.Store(r.Name).Root())
}

// Wish is what a launcher has worked out about its set-up.
type Wish struct {
	Base   string `json:"base"`   // identifies the image and the profile's layer
	Facts  string `json:"facts"`  // identifies those, and all else that the result depends on but the inputs
	Result string `json:"result"` // the one that a new sandbox starts from, if there is one
}

// Arrivals is where a set-up's sandbox puts the directories that it has made at the top of its root.
const Arrivals = "/run/lazaret-new"
