// Package duty changes a task's job: its runner takes it on and works it off, and the user follows it up.
package duty

import (
	"context"
	"errors"
	"os"

	"lazaret/internal/fail"
	"lazaret/internal/filelock"
	"lazaret/internal/state/outcome"
)

// maxPending bounds the follow-ups that wait for one task.
const maxPending = 100

// ErrOver says that no runner is there to take a follow-up.
var ErrOver = errors.New("the task is over")

// FollowUp queues a turn behind those of a task that is still going on.
func FollowUp(f outcome.Folder, turn outcome.Turn) error {
	if !f.HasRunner() {
		return ErrOver
	}
	return f.ChangeJob(func(job *outcome.Job) error { return queueTurn(f, job, turn) })
}

func queueTurn(f outcome.Folder, job *outcome.Job, turn outcome.Turn) error {
	switch name := job.Seed.Name; {
	case !job.IsActive() || !f.HasRunner():
		return ErrOver
	case turn.Profile != job.Seed.Profile:
		return fail.New(name+" is still a task of the profile "+job.Seed.Profile,
			"follow it up with that profile, or first: lazaret-launch wait "+name)
	case len(job.Pending) >= maxPending:
		return fail.New(name+" has too many follow-ups waiting", "first: lazaret-launch wait "+name)
	}
	job.Pending = append(job.Pending, turn)
	return nil
}

// MarkSeen notes that the user has looked at a task that is over.
func MarkSeen(f outcome.Folder) {
	_ = f.ChangeJob(func(job *outcome.Job) error { // else it counts as unseen, and is kept
		if job.Seen || len(job.Turns) == 0 || f.HasRunner() {
			return ErrOver
		}
		job.Seen = true
		return nil
	})
}

// Duty is a runner's hold on a task.
type Duty struct {
	outcome.Folder
	lock   filelock.Lock
	isOver bool // the stored job says so
}

// Take makes this process the runner of a task, with turn pending. If there is one already, that gets the turn,
// and the result is nil.
func Take(f outcome.Folder, seed outcome.Record, turn outcome.Turn, isScript bool) (taken *Duty, err error) {
	if err := f.Make(); err != nil {
		return nil, err
	}
	err = f.ChangeJob(func(job *outcome.Job) error {
		if err := queueTurn(f, job, turn); !errors.Is(err, ErrOver) {
			return err
		}
		lock, err := filelock.Take(context.Background(), f.RunnerLock(), filelock.Exclusive)
		if err != nil {
			return err
		}
		taken = &Duty{Folder: f, lock: lock}
		*job = outcome.Job{
			Seed: seed, Phase: outcome.Queued, Runner: os.Getpid(), IsScript: isScript,
			Turns: job.Turns, Pending: []outcome.Turn{turn},
		}
		return nil
	})
	return taken, err
}

// Change replaces the job.
func (d *Duty) Change(change func(*outcome.Job)) error {
	return d.ChangeJob(func(job *outcome.Job) error {
		change(job)
		return nil
	})
}

// Next returns the first pending turn. If there is none, the task is over, and takes no more follow-ups.
func (d *Duty) Next() (turn outcome.Turn, found bool, err error) {
	err = d.Change(func(job *outcome.Job) {
		if found = len(job.Pending) > 0; found {
			turn = job.Pending[0]
		} else {
			job.Phase = ""
		}
	})
	d.isOver = err == nil && !found
	return turn, found, err
}

// End tells those who wait that the task is over. A name that never got a record is given back.
func (d *Duty) End() {
	// Once the job is over, the next runner may be waiting for this one's lock inside a change of its own.
	if !d.isOver {
		_ = d.Change(func(job *outcome.Job) { job.Phase = "" }) // without the lock, no phase counts
	}
	if !d.HasLaunched() {
		_ = os.RemoveAll(d.Dir())
	}
	d.lock.Release()
}
