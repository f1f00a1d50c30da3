package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/state/manifest"
	"lazaret/internal/state/outcome"
	"lazaret/internal/version"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/journal/unread"
)

// ownRecords leaves out other storage directories' records when --config is given, which makes a world of its own.
func (a *app) ownRecords(records []outcome.Record) []outcome.Record {
	if a.configFile == "" {
		return records
	}
	dataRoot, err := a.dataRoot()
	return slices.DeleteFunc(records, func(r outcome.Record) bool { return err == nil && r.DataRoot != dataRoot })
}

// findRecord returns the sandbox that a verb names, running or ended: this project's, else the one that runs, else
// the only one.
func (a *app) findRecord(name string) (outcome.Record, error) {
	if err := plan.CheckName("sandbox", name); err != nil {
		return outcome.Record{}, cli.UsageError{Err: err}
	}
	if live, isLive := a.awaitStart(name); isLive && live.Version != version.Version {
		return outcome.Record{}, version.Match("sandbox "+name, live.Version)
	}
	return a.chooseRecord(name)
}

// chooseRecord is findRecord without the wait for a sandbox that is starting.
func (a *app) chooseRecord(name string) (outcome.Record, error) {
	records, damage := outcome.Named(a.dirs.State, name)
	running := slices.IndexFunc(records, func(r outcome.Record) bool { return !r.HasEnded() })
	own := a.ownRecords(slices.Clone(records))
	switch here := slices.IndexFunc(own, a.isHere); {
	case here >= 0:
		return own[here], nil
	case damage != nil: // it may be this project's
		return outcome.Record{}, damage
	case running >= 0:
		a.tellWhose(records[running])
		return records[running], nil
	case len(own) == 1:
		a.tellWhose(own[0])
		return own[0], nil
	case len(own) == 0:
		return outcome.Record{}, fail.New("there is no sandbox named "+name,
			program+" ps -a lists them, and "+program+" restore those that were discarded")
	}
	var projects []string
	for _, r := range own {
		projects = append(projects, escape.Text(whereIs(r)))
	}
	return outcome.Record{}, fail.New("several projects have a sandbox named "+name,
		"run this in the one that you mean: "+strings.Join(projects, ", "))
}

// awaitStart returns the live sandbox of this name once it has its record, which it gets when its command starts.
func (a *app) awaitStart(name string) (manifest.Manifest, bool) {
	const pause = 50 * time.Millisecond
	for {
		all := a.live()
		at := slices.IndexFunc(all, func(m manifest.Manifest) bool { return m.Name == name })
		if at < 0 {
			return manifest.Manifest{}, false
		}
		if all[at].State != manifest.Starting {
			return all[at], true
		}
		time.Sleep(pause)
	}
}

// tellBadEnd says how a sandbox ended, unless all went well. The next command then does not say it again.
func (a *app) tellBadEnd(r outcome.Record) {
	if r.Status == 0 && r.Cause == "" {
		return
	}
	line := fmt.Sprintf("%s ended with status %d", r.Name, r.Status)
	if r.Cause != "" {
		line += ": " + r.Cause
	}
	cli.Tell(strings.TrimSpace(line + "\n" + r.Hint))
	unread.DropFailure(a.dirs, r.ID)
}

// markSeen is for a verb that has shown what an ended sandbox said.
func (a *app) markSeen(r outcome.Record) {
	unread.DropFailure(a.dirs, r.ID)
	r.Folder(a.dirs.State).MarkSeen()
}

// activeTasks returns those that are queued, at work or being tested, in any project.
func (a *app) activeTasks() []outcome.Record {
	records, _ := outcome.List(a.dirs.State) // ps -a reports a damaged one
	return slices.DeleteFunc(records, func(r outcome.Record) bool { return !r.Job.IsActive() })
}

// completeRecord completes the name of a sandbox, running or ended.
func (a *app) completeRecord(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var names []string
	records, _ := outcome.List(a.dirs.State) // ps -a reports a damaged one
	for _, r := range a.ownRecords(records) {
		if (len(args) == 0 || cmd.Name() == "wait") && !slices.Contains(args, r.Name) &&
			!slices.Contains(names, r.Name) {
			names = append(names, r.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
