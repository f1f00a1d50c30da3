package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/journal"
	"lazaret/lazaret-launch/internal/persist"
	"lazaret/lazaret-launch/internal/runtime"
	"lazaret/lazaret-launch/internal/workspace/identity"
)

const deleteProfileVerb = "__reset"

func resetCommand(a *app) *cobra.Command {
	var yes, onlyProject bool
	cmd := &cobra.Command{
		Use:   "reset <profile>",
		Short: "Delete what a profile has saved: tools and settings",
		Long: "Delete a profile's directory: its persisted changes and the volumes under {profile_dir}.\n" +
			"Projects, branches, the image and the configuration stay. So does each sandbox's own layer, until discard.",
		Args:              operands(1, 1),
		ValidArgsFunction: a.completeProfile,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.reset(cmd.Context(), args[0], onlyProject, yes)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "delete without asking")
	cmd.Flags().BoolVar(&onlyProject, "project", false, "delete only the layers that this project has to itself")
	return cmd
}

func (a *app) reset(ctx context.Context, name string, onlyProject, yes bool) (err error) {
	profile := persist.Profile{Name: name}
	if profile.Dir, err = a.profileDir(name); err != nil {
		return err
	}
	if profile.DataRoot, err = a.dataRoot(); err != nil {
		return err
	}
	projectKey, what, whose := "", profile.Dir, ""
	if onlyProject {
		root, err := a.project()
		if err != nil {
			return err
		}
		project, known := identity.Find(profile.DataRoot, root)
		projectKey, what, whose = project.Key, "this project's layers in "+profile.Dir, " for this project alone"
		if !known {
			tell("the profile " + name + " has saved nothing" + whose)
			return nil
		}
	}
	entries, err := profile.Saved(projectKey)
	if errors.Is(err, fs.ErrNotExist) || err == nil && onlyProject && len(entries) == 0 {
		tell("the profile " + name + " has saved nothing" + whose)
		return nil
	} else if err != nil {
		return err
	}
	if profile.Tools, err = runtime.Find(); err != nil {
		return err
	}
	if journal.AnyDead(a.dirs) {
		if err := a.reap(ctx); err != nil {
			return err
		}
	}
	if err := profile.Idle(projectKey); err != nil {
		return err
	}
	if !yes {
		if err := confirmReset(what, entries); err != nil {
			return err
		}
	}
	if err := deleteProfile(ctx, profile, projectKey); err != nil {
		return err
	}
	tell("deleted " + what)
	return nil
}

func confirmReset(what string, entries []string) error {
	if !canAsk() {
		return fail.New("there is no terminal to ask on", "to delete "+what+", add --yes")
	}
	lines := []string{"this deletes " + what + ":"}
	for _, entry := range entries {
		if description := persist.Describe(entry); description != "" {
			lines = append(lines, "- "+escape.Text(description))
		}
	}
	tell(strings.Join(lines, "\n"))
	if !isYes(askLine("Delete it? [y/N] ")) {
		return fail.New("nothing was deleted", "")
	}
	return nil
}

// deleteProfile works in Podman's user namespace, since packages leave files that belong to subordinate ids.
func deleteProfile(ctx context.Context, profile persist.Profile, projectKey string) error {
	if profile.Tools.Root {
		return profile.Reset(ctx, projectKey)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := profile.Tools.Command(ctx, "unshare", self, deleteProfileVerb, "--",
		profile.DataRoot, profile.Name, profile.Dir, projectKey)
	cmd.Dir, cmd.Stderr = "/", os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("the profile %s was not reset: %w", profile.Name, err)
	}
	return nil
}

func deleteProfileCommand() *cobra.Command {
	return &cobra.Command{
		Use:    deleteProfileVerb,
		Hidden: true,
		Args:   operands(4, 4),
		RunE: func(cmd *cobra.Command, args []string) error {
			tools, err := runtime.Find()
			if err != nil {
				return err
			}
			profile := persist.Profile{DataRoot: args[0], Name: args[1], Dir: args[2], Tools: tools}
			return profile.Reset(cmd.Context(), args[3])
		},
	}
}
