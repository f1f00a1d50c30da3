package main

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/manifest"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/journal/keepers"
	"lazaret/lazaret-launch/internal/live"
	"lazaret/policy/ending"
)

func stopCommand(a *app) *cobra.Command {
	var all bool
	var timeout string
	cmd := &cobra.Command{
		Use:               "stop NAME... | --all",
		Short:             "End sandboxes, and return when nothing of them is left",
		ValidArgsFunction: a.completeSandbox,
		Args: func(_ *cobra.Command, names []string) error {
			if all == (len(names) > 0) {
				return fail.New("name the sandboxes to stop, or give --all", "lazaret-launch ps lists them")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, names []string) error {
			patience, err := parseTimeout(timeout)
			if err != nil {
				return err
			}
			return a.stop(cmd.Context(), names, patience)
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "stop every sandbox")
	cmd.Flags().StringVar(&timeout, "timeout", stopPatience.String(), "kill a keeper that is not done after `DURATION`")
	return cmd
}

// stop takes no names to mean all.
func (a *app) stop(ctx context.Context, names []string, patience time.Duration) error {
	var errs []error
	var waits []func()
	tasks := a.activeTasks()
	for _, task := range tasks {
		if len(names) == 0 || a.means(names, task) {
			waits = append(waits, live.StopTask(task.Folder(a.dirs.State)))
		}
	}
	listed := manifest.List(a.dirs.Run) // with those of dead keepers, which reap deals with
	for _, name := range names {
		isTask := slices.ContainsFunc(tasks, func(r outcome.Record) bool { return a.means([]string{name}, r) })
		if !isTask && !slices.ContainsFunc(listed, func(m manifest.Manifest) bool { return m.Name == name }) {
			_, err := a.find(name)
			errs = append(errs, err)
		}
	}
	var group sync.WaitGroup
	for _, m := range listed {
		isMeant, err := a.isMeant(m, names, tasks)
		errs = append(errs, err)
		if isMeant {
			group.Go(func() { a.stopWithin(m, patience) })
		}
	}
	group.Wait()
	for _, wait := range waits {
		wait()
	}
	if len(names) == 0 {
		keepers.OverseeTeardowns(a.dirs, func(id string, wait func()) {
			o, _ := oversee(a.dirs.Run, id) // without its socket it is nearly done
			defer o.close()
			o.await(patience, wait)
		})
	}
	return errors.Join(append(errs, a.catchUp(ctx))...)
}

// means reports whether one of names stands for a task. Several projects can have queued one of the same name.
func (a *app) means(names []string, task outcome.Record) bool {
	if !slices.Contains(names, task.Name) {
		return false
	}
	record, err := a.chooseRecord(task.Name)
	return err == nil && record.ProjectKey == task.ProjectKey
}

// isMeant is means for a sandbox that runs. No names mean all.
func (a *app) isMeant(m manifest.Manifest, names []string, tasks []outcome.Record) (bool, error) {
	if !slices.Contains(names, m.Name) {
		return len(names) == 0, nil
	}
	err := a.admit(m)
	if slices.ContainsFunc(tasks, func(r outcome.Record) bool { return r.Name == m.Name && a.isHere(r) }) {
		return err == nil, nil // this project's may be queued, and stopping that is enough
	}
	return err == nil, err
}

func (a *app) stopOne(id string) {
	if m, err := manifest.Read(a.dirs.Run, id); err == nil {
		a.stopWithin(m, stopPatience)
	}
}

// stopWithin leaves what a killed keeper could not clear away to catchUp.
func (a *app) stopWithin(m manifest.Manifest, patience time.Duration) {
	o, _ := oversee(a.dirs.Run, m.ID) // if it has ended, so will the request
	defer o.close()
	var conn *clientkeeper.Client
	var reply clientkeeper.Reply
	var err error
	if o.await(patience, func() {
		conn, reply, _, err = clientkeeper.Open(a.dirs.Run, m.ID, clientkeeper.Request{Stop: true})
	}) {
		a.recordForced(m)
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

func (a *app) recordForced(m manifest.Manifest) {
	cause := ending.Forced()
	cli.Tell(m.Name + " was " + cause.Text)
	record, err := outcome.Read(a.dirs.State, m.Project, m.Name)
	if err != nil || record.ID != m.ID || record.Status != ending.Killed {
		return // it has no record, or its keeper had written the end
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if held, err := record.Folder(a.dirs.State).Hold(ctx); err == nil {
		defer held.Release()
		if record.End(time.Now(), ending.Killed, cause); held.Previous.ID == m.ID {
			_ = held.Write(record) // else it goes on saying that its keeper was killed
		}
	}
}

func resumeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "resume NAME",
		Short:             "Let a sandbox go on after an abort in lazaret-approve",
		Args:              operands(1, 1),
		ValidArgsFunction: a.completeSandbox,
		RunE: func(_ *cobra.Command, args []string) error {
			return a.call(
				args[0],
				clientkeeper.Request{Resume: true},
				args[0]+" has resumed, and may ask for host commands again",
			)
		},
	}
}

// call sends one request to the named sandbox, and on success tells the user done.
func (a *app) call(name string, request clientkeeper.Request, done string) error {
	m, err := a.find(name)
	if err != nil {
		return err
	}
	if _, err = clientkeeper.Call(a.dirs.Run, m.ID, request); err == nil {
		cli.Tell(done)
	}
	return err
}
