package main

import (
	"github.com/spf13/cobra"

	"lazaret/lazaret-launch/internal/launcher"
)

func buildCommand(a *app) *cobra.Command {
	var o launcher.BuildOptions
	cmd := &cobra.Command{
		Use:   "build <profile>",
		Short: "Make or update an agent's image, and the project's",
		Long: "Make the image of an agent's profile: Debian, Node, the usual command-line tools and the agent.\n" +
			"Run it again to update the agent. Its login and the tools that it installed are kept.\n" +
			"In a project that has an image of its own, make that too. Every step runs under gVisor, behind a router.",
		Example:           "  lazaret-launch build claude\n  lazaret-launch build codex --agent-version 0.177.3",
		Args:              operands(1, 1),
		ValidArgsFunction: completeFirst(a.Profiles),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.Build(cmd.Context(), args[0], o) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Base, "base", "", "build on this Debian-based `IMAGE` instead of the profile's build.base")
	flags.StringVar(&o.Version, "agent-version", "",
		"install this npm `VERSION` or tag instead of the profile's build.version")
	flags.BoolVar(&o.Fresh, "no-cache", false, "run every step afresh")
	flags.BoolVar(&o.Branch, "branch", false, "build the project's image for private checkouts, from your last commit")
	flags.BoolVar(&o.Print, "print", false, "print the agent's Containerfile and build nothing")
	flags.BoolVar(&o.OpenNetwork, "open-network", false,
		"let the project's build reach the public internet, whatever the profile allows")
	return cmd
}
