package journal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/journal/keepers"
)

// teardownTimeout bounds the calls of Podman in one teardown.
const teardownTimeout = 2 * time.Minute

// Teardown says how to undo each thing that a journal can hold. Every function may run any number of times.
type Teardown struct {
	// RemoveContainers is told whether they have been made to end already.
	RemoveContainers func(ctx context.Context, names []string, dead bool) error
	Undo             map[Step]func(Record) error
}

// Finish tears down after a keeper's own sandbox. dead says that nothing in it can run any more.
func (t Teardown) Finish(j *Journal, dead bool) error { return t.run(j.Record(), dead) }

// run removes the containers, takes the steps in the journal's order, and removes the journal last.
func (t Teardown) run(r Record, dead bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), teardownTimeout)
	defer cancel()
	err := t.RemoveContainers(ctx, r.Containers, dead)
	if err != nil && !dead {
		return err // nothing else may go while the sandbox could still be running
	}
	errs := []error{err}
	for _, step := range r.Steps {
		if undo, known := t.Undo[step]; known {
			errs = append(errs, undo(r))
		} else {
			errs = append(errs, fmt.Errorf("a newer Lazaret started it (step %q)", step))
		}
	}
	// The stage's mounts are in another namespace: here its directory is empty.
	errs = append(errs, manifest.Remove(r.Dirs.Run, r.ID), os.RemoveAll(manifest.Dir(r.Dirs.Run, r.ID)))
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return os.Remove(keepers.Journal(r.Dirs, r.ID))
}

// MarkEnded says that only teardown is left, which AwaitTeardowns may then wait for.
func (j *Journal) MarkEnded() {
	r := j.Record()
	_ = os.WriteFile(keepers.EndedMark(r.Dirs.Run, r.ID), nil, 0o600) // without it, nobody waits
}
