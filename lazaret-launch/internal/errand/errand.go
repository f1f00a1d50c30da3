// Package errand has a launcher do what needs Podman, for a program that cannot drive it.
package errand

import (
	"errors"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/helper/child"
	"lazaret/lazaret-launch/internal/journal/keepers"
	"lazaret/lazaret-launch/internal/journal/unread"
	"lazaret/lazaret-launch/internal/proto/launchreview"
)

// Start starts a launcher, and returns its reply. end waits until it has nothing left.
func Start(d dirs.Dirs, errand launchreview.Errand) (reply clientkeeper.Reply, end func(), err error) {
	cmd, err := child.Command(d, cli.Program, launchreview.ErrandMode)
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

// CatchUp deals with sandboxes that were killed or that ended unwatched, and shows their closing lines.
func CatchUp(d dirs.Dirs) error {
	if !keepers.AnyDead(d) {
		cli.TellAll(unread.Take(d))
		return nil
	}
	_, end, err := Start(d, launchreview.Errand{})
	if err == nil {
		end()
	}
	return err
}

// Inspect starts such a sandbox. A command line that starts with argvPrefix runs in it.
func Inspect(d dirs.Dirs, what launchreview.Inspection) (argvPrefix []string, stop func(), err error) {
	reply, stop, err := Start(d, launchreview.Errand{Inspect: &what})
	return helper.InsideArgv(d, reply.Started), stop, err
}
