package main

import (
	"github.com/spf13/cobra"

	"lazaret/lazaret-launch/internal/config"
)

func loginCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "login <profile> [-- arguments...]",
		Short: "Log in to a profile's agent; the tokens stay on this machine",
		Long: "Run the agent's own login, in a sandbox that sees no project. Its tokens are kept outside every\n" +
			"sandbox, and those of the profile get stand-ins. Arguments that start with - go to the agent's command.",
		Args:              oneNameThenCommand("profile", "claude"),
		ValidArgsFunction: completeFirst(a.Profiles),
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := a.PlanAlone(args[0], config.Flags{})
			if err != nil {
				return err
			}
			return a.LogIn(cmd.Context(), p, args[1:])
		},
	}
}
