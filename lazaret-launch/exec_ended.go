package main

import (
	"context"
	"os"

	"lazaret/internal/fail"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/client"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/trial"
)

// execEnded runs a command on a copy of a private checkout's files, which is thrown away.
func (a *app) execEnded(ctx context.Context, record outcome.Record, argv []string) error {
	if !a.names().IsHere(record) {
		if err := os.Chdir(record.Project); err != nil {
			return fail.Hint(err, "run this in the project of "+record.Name)
		}
	}
	answer, err := a.askHere(launchreview.Question{Topic: launchreview.AboutSnapshot, Names: []string{record.Name}})
	if err != nil {
		return err
	}
	o, err := a.TrialOrder(ctx, record.Profile)
	if err != nil {
		return err
	}
	cli.Tell(record.Name + " is not running, so this has a copy of its work, which is thrown away afterwards")
	o.Command.Terminal = client.Standard().Size()
	if len(argv) == 0 {
		argv = []string{"/bin/sh", "-c", `command -v bash >/dev/null && exec bash; exec sh`}
	}
	attend := func(o order.Order) error { return a.Attend(ctx, o, nil) }
	return trial.Launch(ctx, o.Running(argv), answer.Names[0], cli.Tell, attend)
}
