package main

import (
	"github.com/spf13/cobra"

	"lazaret/lazaret-launch/internal/proto/launchreview"
)

func syncCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "sync NAME",
		Short: "Give a sandbox your branches and tags as they are now",
		Long: "Give a running or stopped sandbox your branches and tags as they are now, so that it can rebase.\n" +
			"Commits that you made on the agent's branch are merged into its private checkout.",
		Args:              operands(1, 1),
		ValidArgsFunction: completeFirst(a.namesOf(launchreview.AboutWork)),
		RunE:              a.handOver(&launchreview.Flags{}),
	}
}
