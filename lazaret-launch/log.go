package main

import (
	"errors"

	"github.com/spf13/cobra"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/proto/launchcontrol"
)

func logCommand(a *app) *cobra.Command {
	var flags launchcontrol.Flags
	var head string
	cmd := &cobra.Command{
		Use:   "log [--verify [HEAD]]",
		Short: "Show every request, decision and refusal",
		Long: "Show the audit log: what each sandbox asked for, what was decided, and what ran.\n" +
			"Each record holds the hash of the one before it; --verify checks that chain and prints its head.\n" +
			"Keep a head somewhere else. Given back as HEAD, it shows whether the log has since been cut or rewritten.",
		Args:              operands(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("head") {
				args = append(args, head)
			}
			switch {
			case flags.Verify && flags.Follow:
				return cli.UsageError{Err: errors.New("--verify cannot be combined with --follow")}
			case !flags.Verify && len(args) > 0:
				return cli.UsageError{Err: fail.New("unexpected "+escape.Quote(args[0]),
					"to check a head, add --verify; what a sandbox printed is shown by: "+program+" logs NAME")}
			}
			return a.control(cmd, args, flags)
		},
	}
	cmd.Flags().BoolVar(&flags.JSON, "json", false, "print the records as stored, one JSON object on each line")
	cmd.Flags().BoolVarP(&flags.Follow, "follow", "f", false, "go on printing records as they are written")
	cmd.Flags().BoolVar(&flags.Verify, "verify", false, "check the hash chain instead of printing")
	cmd.Flags().StringVar(&head, "head", "", "with --verify: an earlier head, `HASH`, that the chain must hold")
	return cmd
}
