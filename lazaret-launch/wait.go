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
)

// exitTimedOut is what timeout(1) exits with.
const exitTimedOut = 124

func waitCommand(a *app) *cobra.Command {
	var timeout string
	cmd := &cobra.Command{
		Use:   "wait NAME...",
		Short: "Wait until sandboxes have ended, and exit with their status",
		Long: "Wait until every named sandbox has ended and its commits have arrived. " +
			"The exit status is the first that is\n" +
			"not 0, in the order of the names, or 124 if the time runs out. That stops no sandbox.",
		Args:              operands(1, math.MaxInt),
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
			return a.wait(names, deadline)
		},
	}
	cmd.Flags().StringVar(&timeout, "timeout", "", "give up after `DURATION`, such as 90s or 2h")
	return cmd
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
		return 0, usageError{fail.New(escape.Quote(text)+" is not a duration", "write, for example, 90s, 10m or 2h")}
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
			tell("the time ran out, and " + name + " is still running")
			return exitStatus(exitTimedOut)
		case got := <-results:
			if got.err != nil {
				return got.err
			}
			a.tellBadEnd(got.record)
			status = cmp.Or(status, got.record.Status)
		}
	}
	return asExit(status, nil)
}
