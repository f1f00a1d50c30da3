package main

import (
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/proto/launchcontrol"
)

func waitCommand(a *app) *cobra.Command {
	var timeout string
	var flags launchcontrol.Flags
	cmd := &cobra.Command{
		Use:   "wait NAME... | --all",
		Short: "Wait until sandboxes have ended, and exit with their status",
		Long: "Wait until every named sandbox has ended, its commits have arrived, and a task's tests have had their say.\n" +
			"The exit status is the first command's that is not 0, in the order of the names, or 124 if the time\n" +
			"runs out. That stops no sandbox.",
		Args: func(cmd *cobra.Command, names []string) error {
			if flags.All {
				return operands(0, 0)(cmd, names)
			}
			return operands(1, math.MaxInt)(cmd, names)
		},
		ValidArgsFunction: completeEach(a.recordedNames),
		RunE: func(cmd *cobra.Command, names []string) error {
			if cmd.Flags().Changed("timeout") {
				limit, err := parseTimeout(timeout)
				if err != nil {
					return err
				}
				flags.Timeout = &limit
			}
			return a.control(cmd, names, flags)
		},
	}
	cmd.Flags().StringVar(&timeout, "timeout", "", "give up after `DURATION`, such as 90s or 2h")
	cmd.Flags().BoolVar(&flags.All, "all", false, "wait for all of this project's tasks and background sandboxes")
	return cmd
}

// parseTimeout takes a bare number for seconds.
func parseTimeout(text string) (time.Duration, error) {
	limit, err := time.ParseDuration(text)
	if strings.Trim(text, "0123456789.") == "" {
		limit, err = time.ParseDuration(text + "s")
	}
	if err != nil || limit < 0 {
		return 0, cli.UsageError{Err: fail.New(escape.Quote(text)+" is not a duration",
			"write, for example, 90s, 10m or 2h")}
	}
	return limit, nil
}
