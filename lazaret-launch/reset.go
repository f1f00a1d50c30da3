package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"lazaret/internal/escape"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/order/spawn"
	"lazaret/lazaret-launch/internal/podman"
	"lazaret/lazaret-launch/internal/settings"
	"lazaret/lazaret-launch/internal/workspace/identity"
)

func resetCommand(a *app) *cobra.Command {
	var yes, onlyProject bool
	cmd := &cobra.Command{
		Use:   "reset <profile>",
		Short: "Delete what a profile has saved: tools and settings",
		Long: "Delete a profile's directory: its persisted changes and the volumes under {profile_dir}.\n" +
			"Projects, branches, the image and the configuration stay. So does each sandbox's own layer, until discard.",
		Args:              operands(1, 1),
		ValidArgsFunction: completeFirst(a.Profiles),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.reset(cmd.Context(), args[0], onlyProject, yes)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "delete without asking")
	cmd.Flags().BoolVar(&onlyProject, "project", false, "delete only the layers that this project has to itself")
	return cmd
}

func (a *app) reset(ctx context.Context, name string, onlyProject, yes bool) error {
	l, err := a.Load(settings.UseLastTrusted)
	if err != nil {
		return err
	}
	profile := plan.Plan{Profile: name}
	if profile.ProfileDir, err = l.ProfileDir(a.Dirs, name); err != nil {
		return err
	}
	if profile.DataRoot, err = l.DataRoot(a.Dirs); err != nil {
		return err
	}
	projectKey, what, whose := "", profile.ProfileDir, ""
	if onlyProject {
		project, known := identity.Find(profile.DataRoot, l.Host.Project.Root)
		projectKey, what, whose = project.Key, "this project's layers in "+profile.ProfileDir, " for this project alone"
		if !known {
			cli.Tell("the profile " + name + " has saved nothing" + whose)
			return nil
		}
	}
	o := order.OfProfile(order.Saved, a.Dirs, profile, projectKey)
	entries, err := spawn.Chore(o)
	if err != nil {
		return err
	}
	if len(entries) == 0 {
		cli.Tell("the profile " + name + " has saved nothing" + whose)
		return nil
	}
	if o.Tools, err = podman.Find(); err != nil {
		return err
	}
	if err := a.Reap(ctx); err != nil {
		return err
	}
	o.Task = order.Idle
	if _, err := spawn.Chore(o); err != nil {
		return err
	}
	if !yes {
		if err := confirmReset(what, entries); err != nil {
			return err
		}
	}
	o.Task = order.Reset
	if _, err := spawn.Chore(o); err != nil {
		return fmt.Errorf("the profile %s was not reset: %w", name, err)
	}
	cli.Tell("deleted " + what)
	return nil
}

func confirmReset(what string, entries []string) error {
	lines := []string{"this deletes " + what + ":"}
	for _, description := range entries {
		if description != "" {
			lines = append(lines, "- "+escape.Text(description))
		}
	}
	cli.Tell(strings.Join(lines, "\n"))
	return cli.Confirm(false, "Delete it?", "nothing was deleted")
}
