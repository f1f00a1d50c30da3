package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/journal/unread"
)

// exitTimedOut is what timeout(1) exits with.
const exitTimedOut = 124

func waitCommand(a *app) *cobra.Command {
	var timeout string
	var all bool
	cmd := &cobra.Command{
		Use:   "wait NAME... | --all",
		Short: "Wait until sandboxes have ended, and exit with their status",
		Long: "Wait until every named sandbox has ended, its commits have arrived, and a task's tests have had their say.\n" +
			"The exit status is the first command's that is not 0, in the order of the names, or 124 if the time\n" +
			"runs out. That stops no sandbox.",
		Args: func(cmd *cobra.Command, names []string) error {
			if all {
				return operands(0, 0)(cmd, names)
			}
			return operands(1, math.MaxInt)(cmd, names)
		},
		ValidArgsFunction: a.completeRecord,
		RunE: func(cmd *cobra.Command, names []string) error {
			var deadline <-chan time.Time
			if cmd.Flags().Changed("timeout") {
				limit, err := parseTimeout(timeout)
				if err != nil {
					return err
				}
				deadline = time.After(max(limit, leastTimeout))
			}
			if all {
				names = a.tasksHere()
			}
			return a.wait(names, deadline)
		},
	}
	cmd.Flags().StringVar(&timeout, "timeout", "", "give up after `DURATION`, such as 90s or 2h")
	cmd.Flags().BoolVar(&all, "all", false, "wait for all of this project's tasks and background sandboxes")
	return cmd
}

// tasksHere includes those that have ended, so that the status does not depend on when wait began.
func (a *app) tasksHere() (names []string) {
	records, err := outcome.List(a.dirs.State)
	warn(err)
	for _, r := range a.ownRecords(records) {
		if (r.Job != nil || r.Task || r.Background && !r.HasEnded()) && a.isHere(r) {
			names = append(names, r.Name)
		}
	}
	return names
}

// leastTimeout lets a time-out of 0 still find the sandboxes that have ended.
const leastTimeout = 200 * time.Millisecond

// parseTimeout takes a bare number for seconds.
func parseTimeout(text string) (time.Duration, error) {
	limit, err := time.ParseDuration(text)
	if strings.Trim(text, "0123456789.") == "" {
		limit, err = time.ParseDuration(text + "s")
	}
	if err != nil || limit < 0 {
		return 0, cli.UsageError{Err: fail.New(escape.Quote(text)+" is not a duration",
			"write, for example, 90s, 10m or 2h")}
	}
	return limit, nil
}

func (a *app) wait(names []string, deadline <-chan time.Time) error {
	type result struct {
		record outcome.Record
		err    error
	}
	results := make(chan result, len(names))
	go func() {
		var folders []outcome.Folder
		for _, name := range names { // a wrong name fails now, not in the morning
			record, err := a.findRecord(name)
			if err != nil {
				results <- result{err: err}
				return
			}
			folders = append(folders, record.Folder(a.dirs.State))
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
			a.tellBadEnd(got.record)
			a.tellFailingTests(got.record)
			status = cmp.Or(status, got.record.Status)
		}
	}
	return asExit(status, nil)
}

// tellFailingTests is for a task whose last turn was tested.
func (a *app) tellFailingTests(r outcome.Record) {
	if v := r.Folder(a.dirs.State).VerdictOn(r); v != nil && !v.Passed() {
		cli.Tell(r.Name + " fails the project's tests; see: " + program + " show " + r.Name)
		unread.DropFailure(a.dirs, r.ID)
	}
}
