package main

import (
	"lazaret/lazaret-launch/internal/proto/launchreview"

	"github.com/spf13/cobra"
)

func mergeCommand(a *app) *cobra.Command {
	var flags launchreview.Flags
	cmd := &cobra.Command{
		Use:   "merge NAME [BRANCH]",
		Short: "Merge a sandbox's commits into your current branch",
		Long: `Merge the sandbox's commits into HEAD, exactly as diff shows them, and whole or not at all.
No hook runs, and no uncommitted or ignored file of yours is overwritten. Changes that are in
your files already are adopted as they are. BRANCH picks another branch that the agent made.`,
		Args: operands(1, 2), ValidArgsFunction: a.completeFrom(launchreview.AboutWork),
		RunE: a.handOver(&flags),
	}
	cmd.Flags().BoolVarP(&flags.Yes, "yes", "y", false, "merge risky paths without asking")
	return cmd
}
