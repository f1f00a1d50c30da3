// Package outcome keeps what became of each sandbox: its status, the cause of its end, and the place of its log.
//
// One project and name has one folder in the state directory, which outlasts a reboot. The keeper writes the record
// when the command starts and again when it has ended, and holds the folder's lock until then. So a record with no end
// and no lock is a dead keeper's, and whoever reads it next fills the end in. The next launch of that name takes the
// folder over, and discard removes it. No sandbox can reach it.
//
// A task can take several launches. Its runner keeps a Job in the same folder, and its tests a verdict.
package outcome

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"lazaret/internal/agentreport"
	"lazaret/policy/ending"
)

// Format is the version of a record and of its folder.
const Format = 1

const (
	recordFile = "record.json"
	logFile    = "log"
)

// Record describes the latest launch of one name in one project.
type Record struct {
	Format      int       `json:"format"`
	ID          string    `json:"id"`
	Name        string    `json:"name"`
	Profile     string    `json:"profile"`
	Project     string    `json:"project"`
	ProjectKey  string    `json:"project_key"` // stays the same when the project is moved
	DataRoot    string    `json:"data_root"`
	Private     bool      `json:"private"`
	Branch      string    `json:"branch"`
	Image       string    `json:"image"`
	Task        bool      `json:"task"`       // this name has been given a task, so the next one is a follow-up
	Background  bool      `json:"background"` // nobody saw it end
	Started     time.Time `json:"started"`
	Login       Login     `json:"login"`
	DiskReserve *int64    `json:"disk_reserve,omitempty"` // as in plan.Limits; cp keeps it too

	// These are zero while the sandbox runs.
	Ended  time.Time `json:"ended,omitzero"`
	Status int       `json:"exit_status"`
	Cause  string    `json:"cause,omitempty"` // one line of Lazaret's own; "" if the command ended by itself
	Hint   string    `json:"hint,omitempty"`
	Notes  []string  `json:"notes,omitempty"` // the closing lines, which may quote the sandbox

	Report agentreport.Report `json:"report,omitzero"`

	// Job is set by Read and Await, if this name has been given a task. It has a file of its own.
	Job *Job `json:"-"`
}

// HasEnded reports whether Status and Cause are known.
func (r Record) HasEnded() bool { return !r.Ended.IsZero() }

func root(stateDir string) string { return filepath.Join(stateDir, "outcomes") }

// Folder returns where r is kept.
func (r Record) Folder(stateDir string) Folder { return Of(stateDir, r.ProjectKey, r.Name) }

// End fills in the end.
func (r *Record) End(at time.Time, status int, cause ending.Cause) {
	r.Ended, r.Status, r.Cause, r.Hint = at, status, cause.Text, cause.Hint
}

// Read returns the record of the name that was last launched at this path, or an error that is fs.ErrNotExist.
func Read(stateDir, project, name string) (Record, error) {
	named, err := Named(stateDir, name)
	for _, r := range slices.Backward(named) {
		if r.Project == project {
			return r, nil
		}
	}
	return Record{}, errors.Join(fs.ErrNotExist, err)
}

func (f Folder) load() (Record, error) { return ReadFile[Record](f, recordFile) }

// List returns the records of every project, oldest first, and an error for those that it cannot read.
func List(stateDir string) ([]Record, error) { return list(stateDir, "") }

// Named is List for one name.
func Named(stateDir, name string) ([]Record, error) { return list(stateDir, name+".") }

func list(stateDir, prefix string) ([]Record, error) {
	entries, err := os.ReadDir(root(stateDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	errs := []error{err}
	var all []Record
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		r, err := Folder{filepath.Join(root(stateDir), entry.Name())}.Read()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
		if err == nil {
			all = append(all, r)
		}
	}
	slices.SortFunc(all, func(a, b Record) int { return a.Started.Compare(b.Started) })
	return all, errors.Join(errs...)
}
