// Package keepers tells from the locks on their journals which keepers are dead, or are tearing down.
package keepers

import (
	"errors"
	"os"
	"path/filepath"

	"lazaret/internal/filelock"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/manifest"
)

// Directory holds the journals.
func Directory(d dirs.Dirs) string { return filepath.Join(d.State, "live") }

// Journal is the path of one.
func Journal(d dirs.Dirs, id string) string { return filepath.Join(Directory(d), id) }

// EndedMark is a file that says that only teardown is left.
func EndedMark(runDir, id string) string { return filepath.Join(manifest.Dir(runDir, id), "ended") }

// IDs lists the sandboxes that are not yet torn down.
func IDs(d dirs.Dirs) []string {
	var found []string
	entries, _ := os.ReadDir(Directory(d)) // no directory, no journals
	for _, entry := range entries {
		found = append(found, entry.Name())
	}
	return found
}

// LockDead opens a journal once its keeper is dead. A keeper's lock is exclusive, and everyone else's is shared.
func LockDead(d dirs.Dirs, id string, take func(filelock.Lock, filelock.Mode) error) (filelock.Lock, error) {
	file, err := os.OpenFile(Journal(d, id), os.O_RDWR, 0)
	if err != nil {
		return filelock.Lock{}, err
	}
	lock := filelock.Lock{File: file}
	if err := take(lock, filelock.Shared); err != nil {
		return filelock.Lock{}, errors.Join(err, file.Close())
	}
	return lock, nil
}

// AnyDead says whether there is anything to reap.
func AnyDead(d dirs.Dirs) bool {
	for _, id := range IDs(d) {
		if lock, err := LockDead(d, id, filelock.Lock.Try); err == nil {
			lock.Release()
			return true
		}
	}
	return false
}

// AwaitTeardowns waits for the keepers whose sandbox has ended.
func AwaitTeardowns(d dirs.Dirs) { OverseeTeardowns(d, func(_ string, wait func()) { wait() }) }

// OverseeTeardowns gives each of those waits to oversee, which must run it.
func OverseeTeardowns(d dirs.Dirs, oversee func(id string, wait func())) {
	for _, id := range IDs(d) {
		if _, err := os.Stat(EndedMark(d.Run, id)); err == nil {
			oversee(id, func() {
				lock, _ := LockDead(d, id, filelock.Lock.Wait)
				lock.Release()
			})
		}
	}
}
