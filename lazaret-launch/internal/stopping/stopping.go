// Package stopping ends sandboxes and tasks, also if their keeper is stuck.
package stopping

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/manifest"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/journal/keepers"
	"lazaret/lazaret-launch/internal/live"
	"lazaret/lazaret-launch/internal/naming"
	"lazaret/lazaret-launch/internal/workspace/identity"
	"lazaret/policy/ending"
)

// chosen is what a command line means.
type chosen struct {
	sandboxes []manifest.Manifest // with those of dead keepers
	tasks     []outcome.Record    // that are queued, at work or being tested
}

// Named stops what each name means, and returns when its keeper has gone. No names mean all.
// What a killed keeper could not clear away is left to be reaped.
func Named(lookup *naming.Names, names []string, patience time.Duration) error {
	d := lookup.Dirs
	meant, err := choose(lookup, names)
	var waits []func()
	for _, task := range meant.tasks {
		waits = append(waits, live.StopTask(task.Folder(d.State)))
	}
	var group sync.WaitGroup
	for _, m := range meant.sandboxes {
		group.Go(func() { stopWithin(d, m, patience) })
	}
	group.Wait()
	for _, wait := range waits {
		wait()
	}
	if len(names) == 0 {
		keepers.OverseeTeardowns(d, func(id string, wait func()) {
			o, _ := oversee(d.Run, id) // without its socket it is nearly done
			defer o.close()
			o.await(patience, wait)
		})
	}
	return err
}

func choose(lookup *naming.Names, names []string) (meant chosen, err error) {
	records, _ := outcome.List(lookup.Dirs.State) // ps -a reports a damaged one
	all := chosen{
		sandboxes: manifest.List(lookup.Dirs.Run),
		tasks:     slices.DeleteFunc(records, func(r outcome.Record) bool { return !r.Job.IsActive() }),
	}
	if len(names) == 0 {
		return all, nil
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		err = errors.Join(err, meant.add(lookup, name, all))
	}
	return meant, err
}

// add takes the sandbox that runs under a name, with its task. If none of those is meant, a task may be queued.
func (c *chosen) add(lookup *naming.Names, name string, all chosen) (refusal error) {
	found := false
	for _, m := range all.sandboxes {
		if m.Name != name {
			continue
		}
		if refusal = lookup.Admit(m); refusal != nil {
			continue
		}
		found = true
		c.sandboxes = append(c.sandboxes, m)
		for _, task := range all.tasks {
			if task.Name == name && live.IsOf(m, identity.Project{Key: task.ProjectKey, Root: task.Project}) {
				c.tasks = append(c.tasks, task)
			}
		}
	}
	if found {
		return nil
	}
	if slices.ContainsFunc(all.tasks, func(r outcome.Record) bool { return r.Name == name }) {
		if record, err := lookup.ChooseRecord(name); err == nil && record.Job.IsActive() {
			c.tasks = append(c.tasks, record)
			return nil
		}
	}
	if refusal == nil {
		_, refusal = lookup.Find(name)
	}
	return refusal
}

func stopWithin(d dirs.Dirs, m manifest.Manifest, patience time.Duration) {
	o, _ := oversee(d.Run, m.ID) // if it has ended, so will the request
	defer o.close()
	var conn *clientkeeper.Client
	var reply clientkeeper.Reply
	var err error
	if o.await(patience, func() {
		conn, reply, _, err = clientkeeper.Open(d.Run, m.ID, clientkeeper.Request{Stop: true})
	}) {
		recordForced(d, m)
		return
	}
	if err != nil {
		return // it has ended, one way or another
	}
	defer conn.Close()
	for _, line := range reply.Notes {
		cli.Tell(line)
	}
	o.await(patience, func() { _, _ = conn.Recv() }) // the connection ends with the keeper
}

func recordForced(d dirs.Dirs, m manifest.Manifest) {
	cause := ending.Forced()
	cli.Tell(m.Name + " was " + cause.Text)
	record, err := outcome.Read(d.State, m.Project, m.Name)
	if err != nil || record.ID != m.ID || record.Status != ending.Killed {
		return // it has no record, or its keeper had written the end
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if held, err := record.Folder(d.State).Hold(ctx); err == nil {
		defer held.Release()
		record.End(time.Now(), ending.Killed, cause)
		if held.Previous.ID == m.ID {
			_ = held.Write(record) // else it goes on saying that its keeper was killed
		}
	}
}

// One stops the sandbox with this id, if it runs.
func One(d dirs.Dirs, id string, patience time.Duration) {
	if m, err := manifest.Read(d.Run, id); err == nil {
		stopWithin(d, m, patience)
	}
}
