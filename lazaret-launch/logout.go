package main

import (
	"context"

	"github.com/spf13/cobra"

	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/config"
	"lazaret/lazaret-launch/internal/login/store"
)

func logoutCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "logout <profile>",
		Short: "Delete a profile's login from this machine",
		Long: "Delete the tokens that login has kept. Running sandboxes lose them at once.\n" +
			"The vendor is not told: end the session in your account there too.",
		Args:              operands(1, 1),
		ValidArgsFunction: a.completeProfile,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.logOut(cmd.Context(), args[0]) },
	}
}

func (a *app) logOut(ctx context.Context, profile string) error {
	p, err := a.planAlone(profile, config.Flags{})
	if err != nil {
		return err
	}
	_, r, err := a.storedLogin(ctx, p)
	if err != nil {
		return err
	}
	stored := store.Of(a.dirs, profile)
	_, release, err := stored.Outbox() // a login that was killed may have left tokens there
	if err != nil {
		return err
	}
	defer release()
	if len(r.Credentials) == 0 {
		cli.Tell(profile + " has no login")
		return nil
	}
	if err := stored.Update(ctx, func(r *store.Record) { clear(r.Credentials) }); err != nil {
		return err
	}
	cli.Tell("deleted the login of " + profile)
	return nil
}
