package shelf

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/filelock"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/outcome"
	"lazaret/internal/state/record"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/lazaret-launch/internal/stored"
	"lazaret/lazaret-launch/internal/workspace/identity"
)

// Settle finishes the moves that were cut short, and purges what has been kept long enough.
func (s Shelf) Settle(ctx context.Context, now time.Time) error {
	var errs []error
	for _, name := range stored.Entries(dirs.Shelf(s.StateDir)) {
		id, way, isMark := strings.Cut(name, ".")
		if isMark {
			errs = append(errs, s.finish(ctx, id, Way(way)))
		} else if stored.IsExpired(id, now) && !s.isMoving(id) {
			errs = append(errs, s.setOut(id, Away), s.finish(ctx, id, Away))
		}
	}
	return errors.Join(errs...)
}

func (s Shelf) finish(ctx context.Context, id string, way Way) error {
	lock, err := filelock.Try(entryDir(s.StateDir, id)+"/.", filelock.Exclusive)
	if errors.Is(err, filelock.ErrHeld) {
		return nil
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	defer lock.Release()
	if _, err := os.Lstat(s.mark(id, way)); err != nil {
		return nil //nolint:nilerr // its process has finished it meanwhile
	}
	d, err := records.Read(recordFile(s.StateDir, id))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, record.ErrDamaged) && way == Away {
		return errors.Join(os.RemoveAll(entryDir(s.StateDir, id)), os.RemoveAll(s.mark(id, way)))
	} else if err != nil {
		return err
	}
	if way == Away {
		return s.purge(ctx, d)
	}
	work, err := filelock.Try(identity.WorkDir(d.DataRoot, d.ProjectKey, d.Name)+".lock", filelock.Exclusive)
	if err != nil {
		return fmt.Errorf("a discard or restore of %s was cut short, and cannot be finished now: %w", d.Name, err)
	}
	defer work.Release()
	if way == Back {
		s.Tell("finishing the restore of " + d.Name + ", which was cut short")
		return s.moveBack(ctx, d)
	}
	s.Tell("finishing the discard of " + d.Name + ", which was cut short")
	if err := os.MkdirAll(d.dataDir(), 0o700); err != nil {
		return err
	}
	return outcome.Of(s.StateDir, d.ProjectKey, d.Name).WhileEnded(func() error { return s.moveAside(ctx, d) })
}

// Sweep deletes the expired files of a storage directory that no record leads to.
func (s Shelf) Sweep(ctx context.Context, dataRoot string, now time.Time) error {
	var errs []error
	for _, id := range stored.Entries(dataShelf(dataRoot)) {
		if s.IsForgotten(id, now) {
			errs = append(errs, own.RemoveTree(ctx, filepath.Join(dataShelf(dataRoot), id)))
		}
	}
	return errors.Join(errs...)
}

// IsForgotten reports whether what is filed under id has expired and lost its record.
func (s Shelf) IsForgotten(id string, now time.Time) bool {
	_, err := os.Lstat(entryDir(s.StateDir, id))
	return stored.IsExpired(id, now) && errors.Is(err, fs.ErrNotExist)
}

// MakeRoom purges sandboxes on the disk of dir, oldest first, until that has wanted bytes free. It says which.
func (s Shelf) MakeRoom(ctx context.Context, dir string, wanted int64) error {
	if !isShort(dir, wanted) {
		return nil
	}
	all, _ := List(s.StateDir) // restore names a damaged one
	for _, d := range all {
		if s.isMoving(d.ID) || !onOneDisk(dir, d.dataDir()) {
			continue
		}
		s.Tell(fmt.Sprintf("deleting %s, which was discarded on %s, since the disk's reserve needs the room",
			d.Name, stored.TimeOf(d.ID).Format(time.DateTime)))
		if err := s.Purge(ctx, d); err != nil || !isShort(dir, wanted) {
			return err
		}
	}
	return nil
}

func (s Shelf) isMoving(id string) bool {
	return slices.ContainsFunc([]Way{Aside, Back, Away}, func(way Way) bool {
		_, err := os.Lstat(s.mark(id, way))
		return err == nil
	})
}

func isShort(dir string, wanted int64) bool {
	var disk unix.Statfs_t
	return unix.Statfs(dir, &disk) == nil && int64(disk.Bavail)*disk.Frsize < wanted
}

func onOneDisk(a, b string) bool {
	var first, second unix.Stat_t
	return unix.Stat(a, &first) == nil && unix.Stat(b, &second) == nil && first.Dev == second.Dev
}
