package main

import (
	"lazaret/lazaret-launch/internal/proto/launchreview"

	"github.com/spf13/cobra"
)

func discardCommand(a *app) *cobra.Command {
	var flags launchreview.Flags
	cmd := &cobra.Command{
		Use:   "discard NAME | --merged",
		Short: "Drop a sandbox's branches, private checkout, conversations and log",
		Long: "Drop the sandbox's branches, stashes, private checkout, own directories and log, " +
			"and stop it if it runs.\n" +
			"Unmerged work is listed first, with the commands that get it back. " +
			"Your project's files are never touched.",
		Args: func(cmd *cobra.Command, args []string) error {
			if flags.Merged {
				return operands(0, 0)(cmd, args)
			}
			return operands(1, 1)(cmd, args)
		},
		ValidArgsFunction: a.completeFrom(launchreview.AboutStored),
		RunE:              a.handOver(&flags),
	}
	cmd.Flags().BoolVarP(&flags.Yes, "yes", "y", false, "do not ask, even about unmerged work")
	cmd.Flags().BoolVar(&flags.Merged, "merged", false, "drop every ended sandbox of this project that has nothing unmerged")
	return cmd
}
