package main

import (
	"slices"

	"github.com/spf13/cobra"

	"lazaret/lazaret-launch/internal/proto/launchcontrol"
)

func sendCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "send NAME TEXT",
		Short: "Type a text and Enter into a sandbox's terminal",
		Long: `Type TEXT and Enter into a running sandbox's terminal, and fail unless a program reads them.
TEXT "-" is stdin, and "" is Enter alone. For an agent at work on a task, queue TEXT as a follow-up.`,
		Args: func(cmd *cobra.Command, args []string) error {
			return operands(2, 2)(cmd, withoutDashes(args))
		},
		ValidArgsFunction: completeFirst(a.runningNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.control(cmd, withoutDashes(args), launchcontrol.Flags{})
		},
	}
	cmd.Flags().SetInterspersed(false) // the text may start with a dash
	return cmd
}

// withoutDashes drops a "--" between the name and the text.
func withoutDashes(args []string) []string {
	if len(args) > 2 && args[1] == "--" {
		return slices.Concat(args[:1], args[2:])
	}
	return args
}
