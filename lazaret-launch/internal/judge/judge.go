// Package judge comes to a verdict on a sandbox's work, and puts it into words. Its caller runs the tests.
package judge

import (
	"context"
	"fmt"
	"strings"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/state/outcome"
	"lazaret/internal/state/outcome/verdicts"
)

// Tests is a project's test command, and the means to run it.
type Tests struct {
	Command string
	// Run returns the command's status and the end of its output, on a commit. Tests that could not be started have
	// Lazaret's own status. An error means that there is nothing to say of the commit.
	Run func(ctx context.Context, commit string) (status int, output string, err error)
}

// Judge runs the tests on c, and if they fail, on the user's own commit too.
func (t Tests) Judge(ctx context.Context, c outcome.Candidate) (v verdicts.Verdict, err error) {
	v = verdicts.Verdict{Candidate: c, Command: t.Command, Time: time.Now()}
	v.Status, v.Output, err = t.Run(ctx, c.Commit)
	v.Took = time.Since(v.Time)
	if err != nil || v.Passed() || c.Head == "" {
		return v, err
	}
	before, _, err := t.Run(ctx, c.Head)
	v.FailedBefore = before != 0
	return v, err
}

// Keep judges a name's work and stores the verdict. With reuse, one that was reached on the same tree serves instead.
func (t Tests) Keep(ctx context.Context, f outcome.Folder, c outcome.Candidate, reuse bool) (verdicts.Verdict, error) {
	end, err := verdicts.BeginTesting(ctx, f)
	if err != nil {
		return verdicts.Verdict{}, err
	}
	defer end()
	if v := verdicts.Latest(f); reuse && v != nil && v.Tree == c.Tree && v.Command == t.Command && Ran(*v) {
		v.Candidate, v.Time = c, time.Now()
		return *v, verdicts.Keep(f, *v)
	}
	v, err := t.Judge(ctx, c)
	if err != nil {
		return v, err
	}
	return v, verdicts.Keep(f, v)
}

// Ran reports whether the tests got as far as their own answer.
func Ran(v verdicts.Verdict) bool { return v.Status != fail.ExitLazaret }

// Describe says what a verdict is, and what should be known beside it.
func Describe(v verdicts.Verdict) string {
	text := v.Word()
	switch {
	case !Ran(v):
		text = "failed to start"
	case !v.Passed():
		text += fmt.Sprint(" with status ", v.Status)
	}
	if v.FailedBefore {
		text += "; they also fail without this work"
	}
	if len(v.TestFiles) > 0 {
		text += "\nthe work changes tests, or how they run: " + strings.Join(v.TestFiles, ", ")
	}
	return text
}

// Tail returns the last lines of a verdict's output that are not blank, each marked as the sandbox's.
func Tail(v verdicts.Verdict, most int) []string {
	var lines []string
	for line := range strings.Lines(v.Output) {
		if strings.TrimSpace(line) != "" {
			lines = append(lines, strings.TrimSpace("| "+line))
		}
	}
	return lines[max(0, len(lines)-most):]
}
