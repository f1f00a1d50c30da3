// Package shelf moves all that is stored for a sandbox aside, back, or away.
package shelf

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/filelock"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/lazaret-launch/internal/stored"
	"lazaret/lazaret-launch/internal/workspace/identity"
)

// Way is where a sandbox is being moved. Once its mark exists beside a record, the move counts: each step can be
// repeated, and whoever finds the mark of a dead process takes the rest of them.
type Way string

// The ways.
const (
	Aside Way = "aside"
	Back  Way = "back"
	Away  Way = "away"
)

// Shelf moves sandboxes.
type Shelf struct {
	StateDir string
	// MoveRefs does the repository's part of a move, and may be called again for the same one. A process that runs
	// no git leaves it nil, and can only make room.
	MoveRefs func(ctx context.Context, d Discarded, way Way) error
	Tell     func(line string)
}

func (s Shelf) mark(id string, way Way) string { return entryDir(s.StateDir, id) + "." + string(way) }

func (s Shelf) setOut(id string, way Way) error { return os.WriteFile(s.mark(id, way), nil, 0o600) }

// take locks a discarded sandbox. It fails with fs.ErrNotExist once that has been restored or purged.
func (s Shelf) take(ctx context.Context, id string) (filelock.Lock, error) {
	lock, err := filelock.Take(ctx, entryDir(s.StateDir, id)+"/.", filelock.Exclusive)
	if err == nil {
		_, err = os.Stat(recordFile(s.StateDir, id))
	}
	if err != nil {
		lock.Release()
		return filelock.Lock{}, err
	}
	return lock, nil
}

// Discard sets a sandbox aside, or with purge deletes it. d says what it has in the repository.
// The caller has the sandbox's Lock.
func (s Shelf) Discard(ctx context.Context, p stored.Project, d Discarded, purge bool) error {
	d.Format, d.ID, d.ProjectKey, d.DataRoot = format, newID(time.Now()), p.Key, p.DataRoot
	ctx = context.WithoutCancel(ctx)
	return outcome.Of(s.StateDir, p.Key, d.Name).WhileEnded(func() error {
		lock, err := s.enter(d)
		defer lock.Release()
		isFull := errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
		switch {
		case isFull && purge:
			return s.deleteInPlace(ctx, d)
		case isFull:
			return fail.Hint(fmt.Errorf("nothing was discarded: %w", err),
				"--purge needs no room, and cannot be taken back")
		case err != nil:
			return fmt.Errorf("nothing was discarded: %w", err)
		}
		if err := s.moveAside(ctx, d); err != nil || !purge {
			return err
		}
		return s.purge(ctx, d)
	})
}

// enter makes all that a move needs. The record is the moment at which the sandbox is discarded.
func (s Shelf) enter(d Discarded) (filelock.Lock, error) {
	var lock filelock.Lock
	err := os.MkdirAll(entryDir(s.StateDir, d.ID), 0o700)
	if err == nil {
		lock, err = filelock.Take(context.Background(), entryDir(s.StateDir, d.ID)+"/.", filelock.Exclusive)
	}
	if err == nil {
		err = s.setOut(d.ID, Aside)
	}
	if err == nil {
		err = records.WriteDurable(recordFile(s.StateDir, d.ID), d)
	}
	if err == nil { // only the record leads to this directory, should the process be killed
		err = os.MkdirAll(d.dataDir(), 0o700)
	}
	if err != nil {
		_ = s.leave(d, Aside) // or it expires
	}
	return lock, err
}

// leave removes the record of a sandbox that has nothing on the shelf any more.
func (s Shelf) leave(d Discarded, way Way) error {
	_ = os.Remove(d.dataDir()) // it may never have been made
	if err := os.RemoveAll(entryDir(s.StateDir, d.ID)); err != nil {
		return err
	}
	return os.RemoveAll(s.mark(d.ID, way))
}

// moveAside gives up if git refuses, since nothing has been moved by then.
func (s Shelf) moveAside(ctx context.Context, d Discarded) error {
	if err := s.MoveRefs(ctx, d, Aside); err != nil {
		err = fmt.Errorf("nothing was discarded: %w", err)
		if turnErr := os.Rename(s.mark(d.ID, Aside), s.mark(d.ID, Back)); turnErr != nil {
			return errors.Join(err, turnErr)
		}
		return errors.Join(err, s.moveBack(ctx, d))
	}
	for _, p := range d.places(s.StateDir) {
		// What is aside already is the sandbox's. Anything in its place is then a later launch's.
		if err := rename(p.live, p.aside); err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("cannot set all of %s aside: %w", d.Name, err)
		}
	}
	return os.Remove(s.mark(d.ID, Aside))
}

// Restore brings a discarded sandbox back.
func (s Shelf) Restore(ctx context.Context, p stored.Project, d Discarded) error {
	work, err := p.Lock(ctx, d.Name)
	if err != nil {
		return err
	}
	defer work.Release()
	lock, err := s.take(ctx, d.ID)
	if errors.Is(err, fs.ErrNotExist) {
		return fail.New(d.Name+" has just been restored or purged", "")
	} else if err != nil {
		return err
	}
	defer lock.Release()
	if p.Has(d.Name) {
		return NameTaken(d)
	}
	if _, err := os.Stat(d.dataDir()); err != nil {
		return fmt.Errorf("the files of %s are no longer there: %w", d.Name, err)
	}
	if err := s.setOut(d.ID, Back); err != nil {
		return err
	}
	return s.moveBack(context.WithoutCancel(ctx), d)
}

// NameTaken says why a sandbox cannot be restored now.
func NameTaken(d Discarded) error {
	return fail.New("this project has a sandbox named "+d.Name+" again, so nothing was restored",
		"discard that one first; `lazaret-launch restore` then lists both")
}

func (s Shelf) moveBack(ctx context.Context, d Discarded) error {
	for _, p := range d.places(s.StateDir) {
		if err := rename(p.aside, p.live); err != nil {
			return fmt.Errorf("cannot bring all of %s back: %w", d.Name, err)
		}
	}
	if err := s.MoveRefs(ctx, d, Back); err != nil {
		return fmt.Errorf("the refs of %s are not back yet, and the next command tries again: %w", d.Name, err)
	}
	return s.leave(d, Back)
}

// Purge deletes a discarded sandbox.
func (s Shelf) Purge(ctx context.Context, d Discarded) error {
	lock, err := s.take(ctx, d.ID)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Release()
	return s.purge(ctx, d)
}

func (s Shelf) purge(ctx context.Context, d Discarded) error {
	markErr := s.setOut(d.ID, Away) // on a full disk, the deleting makes room for it
	if err := own.RemoveTree(ctx, d.dataDir()); err != nil {
		return err
	}
	if markErr != nil {
		if err := s.setOut(d.ID, Away); err != nil {
			return err
		}
	}
	if s.MoveRefs == nil {
		return nil
	}
	if err := s.MoveRefs(ctx, d, Away); err != nil {
		return fmt.Errorf("cannot delete the refs that held the commits of %s: %w", d.Name, err)
	}
	return s.leave(d, Away)
}

// deleteInPlace is for a disk that has no room for a record. If it is cut short, the sandbox is still listed.
func (s Shelf) deleteInPlace(ctx context.Context, d Discarded) error {
	for _, p := range d.places(s.StateDir) {
		if err := own.RemoveTree(ctx, p.live); err != nil {
			return err
		}
	}
	return errors.Join(s.MoveRefs(ctx, d, Aside), s.MoveRefs(ctx, d, Away))
}

// place is one of a sandbox's directories, and where it lies while the sandbox is discarded.
// The two are on one disk, so nothing is copied.
type place struct{ live, aside string }

// places ends with the outcome, so that ps lists a sandbox for as long as anything of it is in place.
func (d Discarded) places(stateDir string) []place {
	return []place{
		{identity.WorkDir(d.DataRoot, d.ProjectKey, d.Name), filepath.Join(d.dataDir(), "work")},
		{own.Of(d.DataRoot, d.ProjectKey, d.Name).Root(), filepath.Join(d.dataDir(), "own")},
		{outcome.Of(stateDir, d.ProjectKey, d.Name).Dir(), filepath.Join(entryDir(stateDir, d.ID), "outcome")},
	}
}

// rename may be repeated, and replaces nothing.
func rename(from, to string) error {
	if _, err := os.Lstat(from); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return os.Rename(from, to) // which fails if a directory is there
}
