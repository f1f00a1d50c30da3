package main

import (
	"github.com/spf13/cobra"

	"lazaret/lazaret-launch/internal/proto/launchreview"
)

func restoreCommand(a *app) *cobra.Command {
	var flags launchreview.Flags
	cmd := &cobra.Command{
		Use:   "restore [NAME]",
		Short: "Bring back a discarded sandbox; with no name, list them",
		Long: `Bring back a sandbox that was discarded in the last seven days, whole. With no name, list
this project's. If one name was discarded several times, NAME is the latest and NAME.1 the oldest.`,
		Args:              operands(0, 1),
		ValidArgsFunction: completeFirst(a.namesOf(launchreview.AboutDiscarded)),
		RunE:              a.handOver(&flags),
	}
	cmd.Flags().StringVar(&flags.Project, "project", "", projectUsage)
	return cmd
}
