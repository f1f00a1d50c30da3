package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/proto/launchcontrol"
)

func logsCommand(a *app) *cobra.Command {
	var follow bool
	var tail string
	cmd := &cobra.Command{
		Use:   "logs NAME [SERVICE]",
		Short: "Show what a background sandbox printed, also after its end",
		Long: "Show what a background sandbox printed, as plain text. A long log keeps its end, until discard.\n" +
			"With the name of one of its services, show what that printed instead.\n" +
			"Lazaret's own closing lines follow on stderr. Requests and refusals are shown by: " + program + " log",
		Args:              operands(1, 2),
		ValidArgsFunction: completeFirst(a.recordedNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			lines, err := strconv.Atoi(tail)
			if tail == "all" {
				lines = -1
			} else if err != nil || lines < 0 {
				return cli.UsageError{Err: fail.New(escape.Quote(tail)+" is not a number of lines",
					"for example: --tail 20")}
			}
			return a.control(cmd, args, launchcontrol.Flags{Tail: lines, Follow: follow})
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing until the sandbox ends")
	cmd.Flags().StringVarP(&tail, "tail", "n", "all", "start with the last `N` lines")
	return cmd
}
