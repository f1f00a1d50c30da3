package overview

import (
	"strings"
	"testing"
	"time"

	"lazaret/internal/state/outcome"
	"lazaret/internal/state/outcome/verdicts"
	"lazaret/lazaret-launch/internal/proto/launchreview"
)

func TestStatus(t *testing.T) {
	type standing = launchreview.Standing
	passed, failed := &verdicts.Verdict{}, &verdicts.Verdict{Status: 1}
	for _, c := range []struct {
		want     string
		standing standing
		verdict  *verdicts.Verdict
		refusals int
	}{
		{"done", standing{Commits: 1}, nil, 1},
		{"passed", standing{Commits: 1}, passed, 0},
		{"tests failed", standing{Commits: 1}, failed, 0},
		{"stale", standing{Commits: 1, Head: "moved"}, passed, 0},
		{"stale", standing{Commits: 1, Tip: "moved"}, passed, 0},
		{"conflicts", standing{Commits: 1, Conflicts: true}, passed, 0},
		{"merged", standing{Merged: true, Worked: true, Head: "moved"}, passed, 0},
		{"uncommitted", standing{Uncommitted: 2}, nil, 1},
		{"refused", standing{Merged: true}, nil, 1},
		{"no changes", standing{Merged: true}, nil, 0},
	} {
		row := Row{State: Ended, ExitStatus: new(0), Refusals: &c.refusals, job: &outcome.Job{}, verdict: c.verdict}
		if c.verdict != nil {
			row.Tests = new(c.verdict.Word())
		}
		if row.AddStanding(c.standing, ""); row.Status() != c.want {
			t.Errorf("%+v: got %s", c, row.Status())
		}
	}
}

func TestMergedWorkWithFilesLeftSaysBoth(t *testing.T) {
	for want, worked := range map[string]bool{"commits merged, 1 uncommitted": true, "1 uncommitted": false} {
		row := Row{State: Ended, ExitStatus: new(0)}
		row.AddStanding(launchreview.Standing{Uncommitted: 1, Worked: worked}, "")
		if row.Status() != "uncommitted" || row.Notes() != want {
			t.Errorf("got %s: %s, want %s", row.Status(), row.Notes(), want)
		}
	}
}

func TestTheLongestOfEverythingFitsAndIsEscaped(t *testing.T) {
	long := strings.Repeat("n", 32)
	row := Row{
		Name: long, Profile: long, Workspace: "/" + strings.Repeat(long, 5), State: Ended, ExitStatus: new(137),
		Cause: new(strings.Repeat("a \x1b[2Jcause ", 20)), Started: time.Now().Add(-47 * time.Hour), Commits: new(1000),
	}
	page := NewPage(row, outcome.Record{}, launchreview.Summary{}, "forged\ntests      passed\r\x1b[A"+strings.Repeat(long, 9))
	for line := range strings.Lines(All([]Row{row}, 80) + page.Text(80)) {
		if len(line) > 81 || strings.ContainsAny(line, "\x1b\r") || strings.HasPrefix(line, "tests") {
			t.Errorf("%q", line)
		}
	}
}
