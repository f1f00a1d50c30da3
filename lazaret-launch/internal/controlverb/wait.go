package controlverb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"lazaret/internal/state/outcome"
	"lazaret/internal/state/outcome/duty"
	"lazaret/internal/state/outcome/verdicts"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/journal/unread"
	"lazaret/lazaret-launch/internal/proto/launchcontrol"
)

// exitTimedOut is what timeout(1) exits with.
const exitTimedOut = 124

// leastTimeout lets a time-out of 0 still find the sandboxes that have ended.
const leastTimeout = 200 * time.Millisecond

func (v view) wait(_ context.Context, names []string, flags launchcontrol.Flags) error {
	var deadline <-chan time.Time
	if flags.Timeout != nil {
		deadline = time.After(max(*flags.Timeout, leastTimeout))
	}
	if flags.All {
		names = v.tasksHere()
	}
	type result struct {
		record outcome.Record
		err    error
	}
	results := make(chan result, len(names))
	go func() {
		var folders []outcome.Folder
		for _, name := range names { // a wrong name fails now, not in the morning
			record, err := v.FindRecord(name)
			if err != nil {
				results <- result{err: err}
				return
			}
			folders = append(folders, record.Folder(v.Dirs.State))
		}
		for i, folder := range folders {
			record, err := folder.Await()
			if errors.Is(err, fs.ErrNotExist) {
				err = fmt.Errorf("%s was discarded meanwhile", names[i])
			}
			results <- result{record, err}
		}
	}()
	status := 0
	for _, name := range names {
		select {
		case <-deadline:
			cli.Tell("the time ran out, and " + name + " is still running")
			return cli.ExitStatus(exitTimedOut)
		case got := <-results:
			if got.err != nil {
				return got.err
			}
			v.tellBadEnd(got.record)
			v.tellFailingTests(got.record)
			status = cmp.Or(status, got.record.Status)
		}
	}
	return cli.AsExit(status, nil)
}

// tasksHere includes those that have ended, so that the status does not depend on when wait began.
func (v view) tasksHere() (names []string) {
	records, err := outcome.List(v.Dirs.State)
	cli.Warn(err)
	for _, r := range v.OwnRecords(records) {
		if (r.Job != nil || r.Task || r.Background && !r.HasEnded()) && v.IsHere(r) {
			names = append(names, r.Name)
		}
	}
	return names
}

// tellFailingTests is for a task whose last turn was tested.
func (v view) tellFailingTests(r outcome.Record) {
	if verdict := verdicts.On(r.Folder(v.Dirs.State), r); verdict != nil && !verdict.Passed() {
		cli.Tell(r.Name + " fails the project's tests; see: " + cli.Program + " show " + r.Name)
		unread.DropFailure(v.Dirs, r.ID)
	}
}

// tellBadEnd says how a sandbox ended, unless all went well. The next command then does not say it again.
func (v view) tellBadEnd(r outcome.Record) {
	if r.Status == 0 && r.Cause == "" {
		return
	}
	line := fmt.Sprintf("%s ended with status %d", r.Name, r.Status)
	if r.Cause != "" {
		line += ": " + r.Cause
	}
	cli.Tell(strings.TrimSpace(line + "\n" + r.Hint))
	unread.DropFailure(v.Dirs, r.ID)
}

// markSeen is for a verb that has shown what an ended sandbox said.
func (v view) markSeen(r outcome.Record) {
	unread.DropFailure(v.Dirs, r.ID)
	duty.MarkSeen(r.Folder(v.Dirs.State))
}
