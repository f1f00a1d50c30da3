package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/client"
	"lazaret/lazaret-launch/internal/launcher"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/trial"
)

func execCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "exec NAME [-- command...]",
		Short: "Run a further command, or a shell, in a sandbox",
		Long: "Run a further command, or a shell, in a running sandbox. Once one with a private checkout has ended,\n" +
			"run it on a copy of its work, with no secret. The copy is thrown away, and the sandbox stays as it was.",
		Args:              oneNameThenCommand("sandbox", "shell -- ls"),
		ValidArgsFunction: completeFirst(a.runningNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			m, err := a.names().Find(args[0])
			if err != nil {
				if record, _ := a.names().FindRecord(args[0]); record.Private {
					return a.execEnded(cmd.Context(), record, args[1:])
				}
				return err
			}
			command := launcher.NewCommand(args[1:], client.Standard().Size())
			return launcher.Join(a.Dirs.Run, m.ID, clientkeeper.Request{Exec: &command}, nil)
		},
	}
}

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
		argv = bestShell()
	}
	attend := func(o order.Order) error { return a.Attend(ctx, o, nil) }
	return trial.Launch(ctx, o.Running(argv), answer.Names[0], cli.Tell, attend)
}
