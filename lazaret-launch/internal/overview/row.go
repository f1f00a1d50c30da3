// Package overview lays out what became of sandboxes: the rows of ps, and the page of show.
package overview

import (
	"fmt"
	"strings"
	"time"

	"lazaret/internal/plan"
	"lazaret/internal/state/manifest"
	"lazaret/internal/state/outcome"
	"lazaret/internal/state/outcome/verdicts"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/policy/ending"
)

// The states of a row that has no manifest.
const (
	Ended  = "ended"
	Queued = "queued"
)

// The values of Row.Tests beside a verdict's own word.
const (
	testsRunning = "running"
	testsStale   = "stale"
)

// Row is one element of ps --json. What is unknown, or does not apply, is null.
type Row struct {
	Name      string      `json:"name"`
	Profile   string      `json:"profile"`
	State     string      `json:"state"`
	Workspace string      `json:"workspace"` // the project's directory on the host
	Mode      string      `json:"mode"`      // in-place or branch
	Branch    string      `json:"branch"`
	Image     string      `json:"image"`
	Started   time.Time   `json:"started"`
	Ports     []plan.Port `json:"ports"`
	ID        string      `json:"id"`
	KeeperPID int         `json:"keeper_pid"`

	Activity    *string    `json:"activity"`
	Degraded    []string   `json:"degraded"`
	Memory      *int64     `json:"memory"` // in bytes
	Ended       *time.Time `json:"ended"`
	ExitStatus  *int       `json:"exit_status"`
	Cause       *string    `json:"cause"`
	ImportError *string    `json:"import_error"` // why commits have not reached the repository
	Commits     *int       `json:"commits"`
	Uncommitted *int       `json:"uncommitted"`
	Behind      *int       `json:"behind"`
	Merged      *bool      `json:"merged"`

	Task      *string    `json:"task"`
	Until     *time.Time `json:"until"` // when a usage limit lifts
	Tests     *string    `json:"tests"`
	Conflicts *bool      `json:"conflicts"`
	Refusals  *int       `json:"refusals"`
	Tokens    *int64     `json:"tokens"`
	CostUSD   *float64   `json:"cost_usd"`

	Place Place `json:"-"`

	job     *outcome.Job
	verdict *verdicts.Verdict
	worked  bool // its branch has moved from where it began
	refused []Refusal
}

// Place says where a sandbox's work is stored.
type Place struct{ DataRoot, ProjectKey string }

// UnlessZero returns nil for the zero value.
func UnlessZero[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

func orZero[T any](value *T) (result T) {
	if value != nil {
		result = *value
	}
	return result
}

// AddRecord adds what is kept of the row's name: its task and its verdict.
func (r *Row) AddRecord(stateDir string, record outcome.Record) {
	r.Place, r.job = Place{record.DataRoot, record.ProjectKey}, record.Job
	folder := record.Folder(stateDir)
	if r.verdict = verdicts.Latest(folder); r.verdict != nil {
		r.Tests = new(r.verdict.Word())
	}
	if verdicts.IsTesting(folder) || r.job != nil && r.job.Phase == outcome.Testing {
		r.Tests = new(testsRunning)
	}
	if r.job == nil {
		return
	}
	usage := r.job.Usage()
	r.Task, r.Tokens, r.CostUSD = UnlessZero(r.job.Text()), UnlessZero(usage.Tokens), UnlessZero(usage.CostUSD)
	if !r.job.IsActive() || r.KeeperPID != 0 {
		return
	}
	switch r.job.Phase {
	case outcome.Queued, outcome.Limited:
		r.State, r.Until = Queued, UnlessZero(r.job.Until)
	default:
		r.State, r.Activity = manifest.Running, new(manifest.Working)
	}
}

// IsActive reports whether the row's task is still going on.
func (r *Row) IsActive() bool { return r.job.IsActive() }

// AddStanding adds how the work relates to the user's. command is the project's test, or "" if that is not known.
func (r *Row) AddStanding(s launchreview.Standing, command string) {
	r.Commits, r.Behind, r.Merged, r.Conflicts, r.worked = &s.Commits, &s.Behind, &s.Merged, &s.Conflicts, s.Worked
	if s.Uncommitted >= 0 && r.State == Ended {
		r.Uncommitted = &s.Uncommitted
	}
	v := r.verdict
	if v == nil || *r.Tests == testsRunning {
		return
	}
	headMoved := v.Head != s.Head && s.Commits > 0 // a merge moves it too
	if v.Tip != s.Tip || headMoved || command != "" && command != v.Command {
		r.Tests = new(testsStale)
	}
}

// Status says in a word or two what the sandbox does, or what came of it.
func (r Row) Status() string {
	switch {
	case r.Until != nil:
		return "until " + clock(*r.Until)
	case orZero(r.Tests) == testsRunning:
		return "testing"
	case r.State == manifest.Running:
		return *r.Activity
	case r.State != Ended:
		return r.State
	case orZero(r.Cause) == ending.Stopped().Text:
		return "stopped"
	case orZero(r.ExitStatus) != 0 || r.Cause != nil:
		return fmt.Sprintf("failed (%d)", *r.ExitStatus)
	}
	return r.result()
}

// result is the status of a sandbox that has ended by itself, with status 0.
func (r Row) result() string {
	hasCommits := orZero(r.Commits) > 0
	switch {
	case orZero(r.Conflicts):
		return "conflicts"
	case hasCommits && orZero(r.Tests) == "failed":
		return "tests failed"
	case hasCommits && r.Tests != nil:
		return *r.Tests
	case hasCommits:
		return "done"
	case orZero(r.Uncommitted) > 0:
		return "uncommitted"
	case r.worked && orZero(r.Merged):
		return "merged"
	case r.job == nil || !orZero(r.Merged):
		return "done"
	case orZero(r.Refusals) > 0:
		return "refused"
	}
	return "no changes"
}

// Notes says what else the user should know beside the status.
func (r Row) Notes() string {
	var notes []string
	add := func(applies bool, note string) {
		if applies {
			notes = append(notes, note)
		}
	}
	status, hasCommits := r.Status(), orZero(r.Commits) > 0
	add(r.Until != nil, "usage limit")
	add(r.Cause != nil && status != "stopped", orZero(r.Cause))
	add(r.ImportError != nil, "import refused: "+orZero(r.ImportError))
	add(len(r.Degraded) > 0, strings.Join(r.Degraded, ", ")+" down")
	add(orZero(r.Conflicts) && status != "conflicts", "conflicts")
	if v := r.verdict; v != nil && hasCommits && r.State == Ended && *r.Tests != testsRunning {
		add(status != *r.Tests && status != "tests failed", "tests "+*r.Tests)
		add(status == testsStale, "had "+v.Word())
		add(v.FailedBefore, "they failed before")
		add(len(v.TestFiles) > 0, "changes tests")
	}
	add(status == "uncommitted" && r.worked && r.ImportError == nil, "commits merged")
	add(orZero(r.Uncommitted) > 0, fmt.Sprint(orZero(r.Uncommitted), " uncommitted"))
	add(orZero(r.Refusals) > 0, fmt.Sprint(orZero(r.Refusals), " refused"))
	add(orZero(r.Behind) > 0 && hasCommits, fmt.Sprint(orZero(r.Behind), " behind"))
	return strings.Join(notes, ", ")
}

func clock(t time.Time) string {
	if time.Until(t) > 20*time.Hour {
		return t.Local().Format("Mon 15:04")
	}
	return t.Local().Format("15:04")
}

// AddImportError takes why the latest import left commits behind, or "".
func (r *Row) AddImportError(reason string) {
	r.ImportError = UnlessZero(reason)
	if reason != "" && r.State == manifest.Running {
		r.Degraded = append(r.Degraded, "import")
	}
}
