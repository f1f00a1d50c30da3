package workverb

import (
	"errors"

	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/helper/child"
	"lazaret/lazaret-launch/internal/journal"
	"lazaret/lazaret-launch/internal/proto/launchreview"
)

// errand starts a launcher, and returns its reply. end waits until it has nothing left.
func (s scene) errand(errand launchreview.Errand) (reply clientkeeper.Reply, end func(), err error) {
	cmd, err := child.Command(s.Dirs, cli.Program, launchreview.ErrandMode)
	if err != nil {
		return reply, nil, err
	}
	launcher, err := child.Start[clientkeeper.Reply, launchreview.Errand](cmd, launchreview.MaxFrame)
	if err != nil {
		return reply, nil, err
	}
	end = func() { _ = launcher.End() }
	if err = launcher.Send(errand); err == nil {
		reply, err = launcher.Recv()
	}
	if err = errors.Join(err, reply.Err()); err != nil {
		end()
		return reply, nil, err
	}
	return reply, end, nil
}

func (s scene) runErrand(errand launchreview.Errand) error {
	_, end, err := s.errand(errand)
	if err == nil {
		end()
	}
	return err
}

// catchUp deals with sandboxes that were killed or that ended unwatched, and shows their closing lines.
func (s scene) catchUp() error {
	if journal.AnyDead(s.Dirs) {
		return s.runErrand(launchreview.Errand{})
	}
	cli.TellAll(journal.TakeUnread(s.Dirs))
	return nil
}

// stop returns when nothing of the sandbox with this id is left.
func (s scene) stop(id string) error { return s.runErrand(launchreview.Errand{Stop: id}) }

// inspect starts a launchreview.Inspection. A command line that starts with argvPrefix runs in it.
func (s scene) inspect(mounts []plan.Mount, files []plan.File) (argvPrefix []string, stop func(), err error) {
	inspection := launchreview.Inspection{DataRoot: s.DataRoot, Mounts: mounts, Files: files}
	reply, stop, err := s.errand(launchreview.Errand{Inspect: &inspection})
	return helper.InsideArgv(s.Dirs, reply.Started), stop, err
}
