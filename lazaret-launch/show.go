package main

import (
	"github.com/spf13/cobra"

	"lazaret/lazaret-launch/internal/proto/launchcontrol"
)

func showCommand(a *app) *cobra.Command {
	var flags launchcontrol.Flags
	cmd := &cobra.Command{
		Use:   "show NAME",
		Short: "Show what a task was asked, did, said and cost, and whether its tests pass",
		Long: "Show a task's text and follow-ups, the agent's last word, the verdict of the project's tests,\n" +
			"its commits, files and risky paths, what it was refused, and its time, tokens and cost.",
		Args:              operands(1, 1),
		ValidArgsFunction: completeFirst(a.recordedNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.control(cmd, args, flags)
		},
	}
	cmd.Flags().BoolVar(&flags.JSON, "json", false, "print a JSON object, with nothing shortened")
	return cmd
}
