package review

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"lazaret/internal/filelock"
)

const scratchPrefix = "review-"

// makeScratch makes the directory for all that a verb writes on the way, and removes those of verbs that were killed.
// Each is locked for as long as its verb lives.
func (r *Review) makeScratch(parent string) error {
	entries, _ := os.ReadDir(parent) // MkdirTemp reports a failure
	for _, entry := range entries {
		if dir := filepath.Join(parent, entry.Name()); strings.HasPrefix(entry.Name(), scratchPrefix) {
			if lock, err := filelock.Try(dir+"/.", filelock.Exclusive); err == nil {
				_ = os.RemoveAll(dir) // discard removes what stays
				lock.Release()
			}
		}
	}
	for {
		dir, err := os.MkdirTemp(parent, scratchPrefix)
		if err != nil {
			return err
		}
		lock, err := filelock.Try(dir+"/.", filelock.Exclusive)
		if err == nil {
			_, err = os.Stat(dir)
		}
		if err == nil {
			r.scratch = dir
			r.cleanUp = append(r.cleanUp, lock.Release, func() { _ = os.RemoveAll(dir) })
			return nil
		}
		lock.Release()
		// Another verb may have come between the making and the locking.
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, filelock.ErrHeld) {
			return err
		}
	}
}
