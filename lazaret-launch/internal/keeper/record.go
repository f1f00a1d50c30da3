package keeper

import (
	"context"
	"time"

	"lazaret/internal/plan"
	"lazaret/internal/state/manifest"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/console"
	"lazaret/lazaret-launch/internal/crash"
	"lazaret/policy/ending"
)

// recorder keeps a sandbox's outcome. A launch that fails before its command starts leaves the earlier one as it was.
type recorder struct {
	launch
	background bool
	isLook     bool
	note       func(line string)

	held   *outcome.Held // nil until begin
	record outcome.Record
}

// begin comes just before the command starts.
func (r *recorder) begin(ctx context.Context, m manifest.Manifest) error {
	// A set-up's output and status are part of the launch that waits for it.
	if r.purpose != plan.ForAgent || r.isLook {
		return nil
	}
	held, err := outcome.Of(r.dirs.State, r.outcomeKey, r.name).Hold(ctx)
	if err != nil {
		return err
	}
	r.record = outcome.Record{
		ID: m.ID, Name: m.Name, Profile: m.Profile, Project: m.Project, ProjectKey: r.outcomeKey,
		DataRoot: r.plan.DataRoot, Private: m.Private, Branch: m.Branch, Image: m.Image, Started: m.Started,
		Task:       r.fromTask || held.Previous.Task && held.Previous.Profile == m.Profile,
		Background: r.background, Login: outcome.ThisLogin(namesFile(r.dirs.Run)),
		DiskReserve: r.plan.Limits.DiskReserve,
	}
	if err := held.Write(r.record); err != nil {
		held.Release()
		return err
	}
	r.held = held
	_ = crash.KeepIn(held.TracePath()) // a full disk must not refuse the launch
	return nil
}

func (r *recorder) log() *console.Log {
	if r.held == nil {
		return nil
	}
	heading := "\r\n--- launched again, " + r.record.Started.Format(time.DateTime) + " ---\r\n"
	return &console.Log{Path: r.held.LogPath(), Heading: heading}
}

// end comes before the manifest goes, so that the sandbox is always listed as one or the other.
func (r *recorder) end(status int, cause ending.Cause, lines []string, watched bool) {
	if r.held == nil {
		return
	}
	r.record.End(time.Now(), status, cause)
	r.record.Notes, r.record.Background = lines, !watched
	if err := r.held.Write(r.record); err != nil {
		r.note("warning: the status of " + r.name + " was not kept: " + err.Error())
	}
}

// release comes once the name is free, so that whoever waited can use it.
func (r *recorder) release() {
	if r.held != nil {
		r.held.Release()
	}
}
