package controlverb

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/lazaret-launch/internal/proto/launchcontrol"
	"lazaret/lazaret-launch/internal/services/roster"
	"lazaret/lazaret-launch/internal/transcript"
	"lazaret/lazaret-launch/internal/workspace/identity"
)

func (v view) logs(ctx context.Context, operands []string, flags launchcontrol.Flags) error {
	if len(operands) == 2 {
		return v.serviceLogs(ctx, operands[0], operands[1], flags.Tail, flags.Follow)
	}
	return v.commandLogs(ctx, operands[0], flags.Tail, flags.Follow)
}

func (v view) commandLogs(ctx context.Context, name string, tail int, follow bool) error {
	record, err := v.FindRecord(name)
	if err != nil {
		return err
	}
	folder := record.Folder(v.Dirs.State)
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
	v.tellBadEnd(record)
	v.markSeen(record)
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

func (v view) serviceLogs(ctx context.Context, name, service string, tail int, follow bool) error {
	if err := plan.CheckName("sandbox", name); err != nil {
		return cli.UsageError{Err: err}
	}
	ended := make(chan struct{})
	store, isHere := v.storeHere(name)
	record, err := v.FindRecord(name)
	switch {
	case err == nil && (!isHere || v.IsHere(record)):
		store = own.Of(record.DataRoot, record.ProjectKey, name)
		go func() {
			defer close(ended)
			_, _ = record.Folder(v.Dirs.State).Await()
		}()
	case isHere: // one that ran in the foreground, or never got as far as its command, has no record
		close(ended)
	default:
		return err
	}
	if stored := roster.Stored(store); len(stored) == 0 {
		return fail.New(name+" has no services", "to see its own output: "+cli.Program+" logs "+name)
	} else if !slices.Contains(stored, service) {
		return fail.New(name+" has no service "+escape.Quote(service), "it has: "+strings.Join(stored, ", "))
	}
	reader := logReader(roster.LogPath(store, service), tail)
	if follow {
		return reader.Follow(ctx, ended)
	}
	return reader.Print()
}

// storeHere returns what the current project's sandbox of this name keeps for itself.
func (v view) storeHere(name string) (store own.Store, exists bool) {
	scene := v.scene
	if scene.DataRoot == "" {
		return store, false
	}
	project, known := identity.Find(scene.DataRoot, scene.Project)
	store = own.Of(scene.DataRoot, project.Key, name)
	return store, known && store.Exists()
}
