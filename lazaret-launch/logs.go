package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/transcript"
)

func logsCommand(a *app) *cobra.Command {
	var follow bool
	var tail string
	cmd := &cobra.Command{
		Use:   "logs NAME [SERVICE]",
		Short: "Show what a background sandbox printed, also after its end",
		Long: "Show what a background sandbox printed, as plain text. A long log keeps its end, until discard.\n" +
			"With the name of one of its services, show what that printed instead.\n" +
			"Lazaret's own closing lines follow on stderr. Requests and refusals are shown by: " + program + " log",
		Args:              operands(1, 2),
		ValidArgsFunction: a.completeRecord,
		RunE: func(cmd *cobra.Command, args []string) error {
			lines, err := strconv.Atoi(tail)
			if tail == "all" {
				lines = -1
			} else if err != nil || lines < 0 {
				return cli.UsageError{Err: fail.New(escape.Quote(tail)+" is not a number of lines",
					"for example: --tail 20")}
			}
			if len(args) == 2 {
				return a.serviceLogs(cmd.Context(), args[0], args[1], lines, follow)
			}
			return a.logs(cmd.Context(), args[0], lines, follow)
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing until the sandbox ends")
	cmd.Flags().StringVarP(&tail, "tail", "n", "all", "start with the last `N` lines")
	return cmd
}

func (a *app) logs(ctx context.Context, name string, tail int, follow bool) error {
	record, err := a.findRecord(name)
	if err != nil {
		return err
	}
	folder := record.Folder(a.dirs.State)
	reader := logReader(folder.LogPath(), tail)
	if follow {
		record = awaitLog(ctx, record, folder)
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			record, _ = folder.Await() // it may have been discarded, which the reader reports
		}()
		err = reader.Follow(ctx, ended)
	} else {
		err = reader.Print()
	}
	if errors.Is(err, fs.ErrNotExist) && record.Job != nil {
		cli.Tell(name + " has not run")
		err = nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fail.New("no output of "+name+" is kept", "it is kept only for a sandbox that has run in the background")
	}
	if traces, _ := os.ReadFile(folder.TracePath()); len(traces) > 0 { // there seldom are any
		cli.Tell("a part of Lazaret crashed:\n" + strings.ReplaceAll(string(traces), "\t", "  "))
	}
	if err != nil || !record.HasEnded() {
		return err
	}
	if tail < 0 {
		for _, line := range record.Notes {
			cli.Tell(line)
		}
	}
	a.tellBadEnd(record)
	a.markSeen(record)
	return nil
}

// awaitLog waits for a task that is queued to start.
func awaitLog(ctx context.Context, record outcome.Record, folder outcome.Folder) outcome.Record {
	const pause = 250 * time.Millisecond
	for record.Job.IsActive() && len(record.Job.Turns) == 0 && ctx.Err() == nil {
		time.Sleep(pause)
		record, _ = folder.Read() // it may have been discarded, which the reader reports
	}
	return record
}

func logReader(path string, tail int) *transcript.Reader {
	skipped := func() { cli.Tell("earlier output is no longer kept") }
	return &transcript.Reader{Path: path, Out: os.Stdout, Tail: tail, Skipped: skipped}
}
