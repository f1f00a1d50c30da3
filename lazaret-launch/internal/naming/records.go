package naming

import (
	"slices"
	"strings"
	"time"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/manifest"
	"lazaret/internal/state/outcome"
	"lazaret/internal/version"
	"lazaret/lazaret-launch/internal/cli"
)

// OwnRecords leaves out other storage directories' records if IsApart.
func (n *Names) OwnRecords(records []outcome.Record) []outcome.Record {
	if !n.IsApart {
		return records
	}
	dataRoot, err := n.DataRoot()
	return slices.DeleteFunc(records, func(r outcome.Record) bool { return err == nil && r.DataRoot != dataRoot })
}

// FindRecord returns the sandbox that a verb names, running or ended: this project's, else the one that runs, else
// the only one.
func (n *Names) FindRecord(name string) (outcome.Record, error) {
	if err := plan.CheckName("sandbox", name); err != nil {
		return outcome.Record{}, cli.UsageError{Err: err}
	}
	if live, isLive := n.awaitStart(name); isLive && live.Version != version.Version {
		return outcome.Record{}, version.Match("sandbox "+name, live.Version)
	}
	return n.ChooseRecord(name)
}

// ChooseRecord is FindRecord without the wait for a sandbox that is starting.
func (n *Names) ChooseRecord(name string) (outcome.Record, error) {
	records, damage := outcome.Named(n.Dirs.State, name)
	running := slices.IndexFunc(records, func(r outcome.Record) bool { return !r.HasEnded() })
	own := n.OwnRecords(slices.Clone(records))
	switch here := slices.IndexFunc(own, n.IsHere); {
	case here >= 0:
		return own[here], nil
	case damage != nil: // it may be this project's
		return outcome.Record{}, damage
	case running >= 0:
		n.tellWhose(records[running])
		return records[running], nil
	case len(own) == 1:
		n.tellWhose(own[0])
		return own[0], nil
	case len(own) == 0:
		return outcome.Record{}, fail.New("there is no sandbox named "+name,
			cli.Program+" ps -a lists them, and "+cli.Program+" restore those that were discarded")
	}
	var projects []string
	for _, r := range own {
		projects = append(projects, escape.Text(whereIs(r)))
	}
	return outcome.Record{}, fail.New("several projects have a sandbox named "+name,
		"run this in the one that you mean: "+strings.Join(projects, ", "))
}

// awaitStart returns the live sandbox of this name once it has its record, which it gets when its command starts.
func (n *Names) awaitStart(name string) (manifest.Manifest, bool) {
	const pause = 50 * time.Millisecond
	for {
		all := clientkeeper.Live(n.Dirs.Run)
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
