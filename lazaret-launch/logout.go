package main

import "github.com/spf13/cobra"

func logoutCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "logout <profile>",
		Short: "Delete a profile's login from this machine",
		Long: "Delete the tokens that login has kept. Running sandboxes lose them at once.\n" +
			"The vendor is not told: end the session in your account there too.",
		Args:              operands(1, 1),
		ValidArgsFunction: completeFirst(a.Profiles),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.LogOut(cmd.Context(), args[0]) },
	}
}
