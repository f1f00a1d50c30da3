package journal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"lazaret/internal/filelock"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/journal/keepers"
)

// Reap tears down after every keeper that was killed, or lost to a reboot.
func (t Teardown) Reap(d dirs.Dirs) error {
	var errs []error
	for _, id := range keepers.IDs(d) {
		if err := t.reapOne(d, id); err != nil {
			errs = append(errs, fmt.Errorf("cannot clear away what sandbox %s left: %w", id, err))
		}
	}
	return errors.Join(errs...)
}

func (t Teardown) reapOne(d dirs.Dirs, id string) error {
	lock, err := keepers.LockDead(d, id, filelock.Lock.Try)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, filelock.ErrHeld) {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Release()
	// Reapers take turns under a lock of another kind, so a launch waits for a reaper but never for a live keeper.
	turn := filelock.Range{File: lock.File}
	if err := turn.Take(context.Background(), filelock.Exclusive); err != nil {
		return err
	}
	defer turn.Unlock()
	if !isLinked(lock.File) {
		return nil
	}
	data, err := io.ReadAll(lock)
	if err != nil {
		return err
	}
	record, err := parse(data)
	if errors.Is(err, errEmpty) { // its keeper died before it had made anything
		return os.Remove(lock.Name())
	} else if err != nil {
		return err
	}
	return t.run(record, false)
}
