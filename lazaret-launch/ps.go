package main

import (
	"github.com/spf13/cobra"

	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/proto/launchcontrol"
)

func psCommand(a *app) *cobra.Command {
	var flags launchcontrol.Flags
	cmd := &cobra.Command{
		Use:   "ps",
		Short: "List running sandboxes and queued tasks; with -a, ended ones too",
		Long: "List running sandboxes and queued tasks. With -a, list those that have ended too, in every project,\n" +
			"until they are discarded, with what came of each: passed, tests failed, conflicts, no changes and so on.",
		Args:              operands(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !flags.JSON {
				cli.Warn(a.CatchUp(cmd.Context()))
			} else if flags.All { // closing lines stay for a human
				cli.Warn(a.Reap(cmd.Context()))
			}
			return a.control(cmd, nil, flags)
		},
	}
	cmd.Flags().BoolVarP(&flags.All, "all", "a", false, "list ended sandboxes too")
	cmd.Flags().BoolVar(&flags.Here, "here", false, "list only this project's")
	cmd.Flags().BoolVar(&flags.JSON, "json", false, "print a JSON array")
	return cmd
}
