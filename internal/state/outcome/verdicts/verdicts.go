// Package verdicts keeps what a project's tests said of a sandbox's work, in the folder of its outcome.
package verdicts

import (
	"context"
	"path/filepath"
	"time"

	"lazaret/internal/filelock"
	"lazaret/internal/state/outcome"
)

const (
	verdictFile = "verdict.json"
	testingFile = "testing.lock" // held while the tests run
)

// Verdict is what the project's tests said of one Candidate.
type Verdict struct {
	Format int `json:"format"`
	outcome.Candidate
	Command string        `json:"command"`
	Time    time.Time     `json:"time"`
	Took    time.Duration `json:"took"`
	Status  int           `json:"exit_status"`
	Output  string        `json:"output"` // its end, escaped
	// FailedBefore says that they fail on Head too.
	FailedBefore bool `json:"failed_before,omitempty"`
}

// Passed reports whether the tests did.
func (v Verdict) Passed() bool { return v.Status == 0 }

// Word is "passed" or "failed".
func (v Verdict) Word() string {
	if v.Passed() {
		return "passed"
	}
	return "failed"
}

// Latest returns the last one, or nil. One that cannot be read counts as none, so the tests run again.
func Latest(f outcome.Folder) *Verdict {
	v, err := outcome.ReadFile[Verdict](f, verdictFile)
	if err != nil {
		return nil
	}
	return &v
}

// On returns the verdict if it has been reached, or confirmed, since the launch of r began.
func On(f outcome.Folder, r outcome.Record) *Verdict {
	if v := Latest(f); v != nil && v.Time.After(r.Started) {
		return v
	}
	return nil
}

// Keep is for the holder of BeginTesting.
func Keep(f outcome.Folder, v Verdict) error {
	v.Format = outcome.Format
	return outcome.WriteFile(f, verdictFile, v)
}

// BeginTesting waits for any other run of this name's tests.
func BeginTesting(ctx context.Context, f outcome.Folder) (end func(), err error) {
	if err := f.Make(); err != nil {
		return nil, err
	}
	lock, err := filelock.Take(ctx, filepath.Join(f.Dir(), testingFile), filelock.Exclusive)
	return lock.Release, err
}

// IsTesting reports whether the tests are running.
func IsTesting(f outcome.Folder) bool { return filelock.Held(filepath.Join(f.Dir(), testingFile)) }
