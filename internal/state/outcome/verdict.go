package outcome

import (
	"context"
	"path/filepath"
	"time"

	"lazaret/internal/filelock"
)

const (
	verdictFile = "verdict.json"
	testingFile = "testing.lock" // held while the tests run
)

// Candidate is what a merge would produce.
type Candidate struct {
	Head   string `json:"head"` // the user's commit, or ""
	Branch string `json:"branch,omitempty"`
	Tip    string `json:"tip"`    // the agent's
	Commit string `json:"commit"` // one that holds Tree
	Tree   string `json:"tree"`
	// TestFiles names some of the tests, and of the files that say how they run, which it changes or deletes.
	TestFiles []string `json:"test_files,omitempty"`
}

// Verdict is what the project's tests said of one Candidate.
type Verdict struct {
	Format int `json:"format"`
	Candidate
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

// Verdict returns the latest one, or nil. One that cannot be read counts as none, so the tests run again.
func (f Folder) Verdict() *Verdict {
	v, err := readFile[Verdict](f, verdictFile)
	if err != nil {
		return nil
	}
	return &v
}

// VerdictOn returns the verdict if it has been reached, or confirmed, since the launch of r began.
func (f Folder) VerdictOn(r Record) *Verdict {
	if v := f.Verdict(); v != nil && v.Time.After(r.Started) {
		return v
	}
	return nil
}

// KeepVerdict is for the holder of BeginTesting.
func (f Folder) KeepVerdict(v Verdict) error {
	v.Format = Format
	return writeFile(f, verdictFile, v)
}

// BeginTesting waits for any other run of this name's tests.
func (f Folder) BeginTesting(ctx context.Context) (end func(), err error) {
	if err := f.Make(); err != nil {
		return nil, err
	}
	lock, err := filelock.Take(ctx, filepath.Join(f.dir, testingFile), filelock.Exclusive)
	return lock.Release, err
}

// IsTesting reports whether the tests are running.
func (f Folder) IsTesting() bool { return filelock.Held(filepath.Join(f.dir, testingFile)) }
