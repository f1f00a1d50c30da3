package main

import (
	"github.com/spf13/cobra"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/proto/launchcontrol"
)

func stopCommand(a *app) *cobra.Command {
	var all bool
	var timeout string
	cmd := &cobra.Command{
		Use:               "stop NAME... | --all",
		Short:             "End sandboxes, and return when nothing of them is left",
		ValidArgsFunction: completeEach(a.runningNames),
		Args: func(_ *cobra.Command, names []string) error {
			if all == (len(names) > 0) {
				return fail.New("name the sandboxes to stop, or give --all", "lazaret-launch ps lists them")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, names []string) error {
			patience, err := parseTimeout(timeout)
			if err != nil {
				return err
			}
			return a.control(cmd, names, launchcontrol.Flags{Timeout: &patience})
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "stop every sandbox")
	cmd.Flags().StringVar(&timeout, "timeout", launchcontrol.StopPatience.String(),
		"kill a keeper that is not done after `DURATION`")
	return cmd
}

func resumeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "resume NAME",
		Short:             "Let a sandbox go on after an abort in lazaret-approve",
		Args:              operands(1, 1),
		ValidArgsFunction: completeFirst(a.runningNames),
		RunE: func(_ *cobra.Command, args []string) error {
			done := args[0] + " has resumed, and may ask for host commands again"
			return a.call(args[0], clientkeeper.Request{Resume: true}, done)
		},
	}
}

// call sends one request to the named sandbox, and on success tells the user done.
func (a *app) call(name string, request clientkeeper.Request, done string) error {
	m, err := a.names().Find(name)
	if err != nil {
		return err
	}
	if _, err = clientkeeper.Call(a.Dirs.Run, m.ID, request); err == nil {
		cli.Tell(done)
	}
	return err
}
