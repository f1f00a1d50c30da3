package outcome

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"lazaret/internal/agentreport"
	"lazaret/internal/filelock"
	"lazaret/policy/ending"
)

const (
	jobFile    = "task.json"
	runnerFile = "runner.lock"
)

// Phase says what a task's runner is doing. It is "" when the task is over.
type Phase string

// The phases.
const (
	Queued  Phase = "queued"
	Working Phase = "working"
	Testing Phase = "testing"
	Limited Phase = "limited" // it waits until a usage limit lifts
)

// Asker says who gave an agent a turn.
type Asker string

// The askers.
const (
	ByUser  Asker = "user"
	ByTests Asker = "tests"
	ByLimit Asker = "limit"
)

// Job is all that one name has been asked to do. It lasts over any number of launches.
type Job struct {
	Format int `json:"format"`
	// Seed stands in for the record until a keeper has written one.
	Seed     Record    `json:"seed"`
	Phase    Phase     `json:"phase,omitempty"`
	Until    time.Time `json:"until,omitzero"`      // the end of the phase Limited
	IsScript bool      `json:"is_script,omitempty"` // its profile runs each text, and is no agent
	Runner   int       `json:"runner_pid,omitempty"`
	Turns    []Turn    `json:"turns"`             // those that have begun
	Pending  []Turn    `json:"pending,omitempty"` // once the task is over, those that never began
	Seen     bool      `json:"seen,omitempty"`    // the user has looked since the last turn
}

// Turn is one text for the agent, and the launch that it led to.
type Turn struct {
	By      Asker         `json:"by"`
	Text    []byte        `json:"text"` // bytes, since it need not be UTF-8
	Profile string        `json:"profile"`
	Timeout time.Duration `json:"timeout,omitempty"` // 0: that of the settings

	ID      string             `json:"id,omitempty"`
	Started time.Time          `json:"started,omitzero"`
	Ended   time.Time          `json:"ended,omitzero"`
	Status  int                `json:"exit_status"`
	Cause   string             `json:"cause,omitempty"`
	Report  agentreport.Report `json:"report,omitzero"`
}

// IsActive allows for a nil Job.
func (j *Job) IsActive() bool { return j != nil && j.Phase != "" }

// Text returns what the user first asked.
func (j *Job) Text() string {
	if all := slices.Concat(j.Turns, j.Pending); len(all) > 0 {
		return string(all[0].Text)
	}
	return ""
}

// Usage adds up all turns.
func (j *Job) Usage() (total agentreport.Usage) {
	counted := map[string]bool{} // the profiles whose earlier turns a later figure includes
	for _, turn := range slices.Backward(j.Turns) {
		if !counted[turn.Profile] {
			total.Add(turn.Report.Usage)
			counted[turn.Profile] = turn.Report.SoFar
		}
	}
	return total
}

// Note stores a turn that has begun or ended. One of the user's is then no longer pending.
func (j *Job) Note(turn Turn) {
	if last := len(j.Turns) - 1; last >= 0 && j.Turns[last].ID == turn.ID {
		j.Turns[last] = turn
		return
	}
	j.Turns = append(j.Turns, turn)
	if turn.By == ByUser {
		j.Pending = j.Pending[1:]
	}
}

// HasRun reports whether this profile has had a turn, and so has a conversation to go on with.
func (j *Job) HasRun(profile string) bool {
	return j != nil && slices.ContainsFunc(j.Turns, func(t Turn) bool { return t.Profile == profile })
}

// RunnerLock is held for as long as a lazaret-task is on duty.
func (f Folder) RunnerLock() string { return filepath.Join(f.dir, runnerFile) }

// HasRunner reports whether one is.
func (f Folder) HasRunner() bool { return filelock.Held(f.RunnerLock()) }

// HasLaunched reports whether a keeper has written a record.
func (f Folder) HasLaunched() bool {
	_, err := f.load()
	return !errors.Is(err, fs.ErrNotExist)
}

// ChangeJob lets one process at a time change any job. change gets a zero Job if there is none.
func (f Folder) ChangeJob(change func(*Job) error) error {
	lock, err := filelock.Take(context.Background(), filepath.Dir(f.dir), filelock.Exclusive)
	if err != nil {
		return err
	}
	defer lock.Release()
	job, err := ReadFile[Job](f, jobFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := change(&job); err != nil {
		return err
	}
	job.Format = Format
	return WriteFile(f, jobFile, job)
}

// withJob completes the result of reading a record. While its runner is on duty, a task has not ended.
func (f Folder) withJob(r Record, readErr error) (Record, error) {
	isRunning := f.HasRunner() // first, since a runner writes its last before it lets go
	job, err := ReadFile[Job](f, jobFile)
	if errors.Is(err, fs.ErrNotExist) {
		return r, readErr
	} else if err != nil {
		return r, err
	}
	if errors.Is(readErr, fs.ErrNotExist) {
		r, readErr = job.Seed, nil
	}
	wasWaiting := job.Phase == Queued || job.Phase == Limited || r.ID == job.Seed.ID
	switch {
	case !job.IsActive():
	case isRunning:
		r.Ended = time.Time{}
	case wasWaiting && (r.HasEnded() || r.ID == job.Seed.ID):
		sameBoot := ThisLogin("").Boot == job.Seed.Login.Boot
		r.End(job.Seed.Started, ending.Killed, ending.OfLostRunner(sameBoot))
		fallthrough
	default:
		job.Phase = ""
	}
	r.Job = &job
	return r, readErr
}
