package main

import (
	"math"

	"github.com/spf13/cobra"

	"lazaret/lazaret-launch/internal/proto/launchreview"
)

func mergeCommand(a *app) *cobra.Command {
	var flags launchreview.Flags
	cmd := &cobra.Command{
		Use:   "merge NAME... | merge NAME BRANCH",
		Short: "Merge a sandbox's commits into your current branch",
		Long: `Merge the sandbox's commits into HEAD, exactly as diff shows them, and whole or not at all.
No hook runs, and no uncommitted or ignored file of yours is overwritten. Changes that are in
your files already are adopted as they are. BRANCH picks another branch that the agent made.

With project.test, the result is tested first, unless it has been. Work that fails, or whose task
failed, asks. Several names are merged in turn, each tested on top of the last.`,
		Args:              operands(1, math.MaxInt),
		ValidArgsFunction: completeEach(a.namesOf(launchreview.AboutWork)),
		RunE:              a.handOver(&flags),
	}
	cmd.Flags().BoolVarP(&flags.Yes, "yes", "y", false,
		"do not ask about risky paths, failing tests or unsigned commits")
	cmd.Flags().BoolVar(&flags.Squash, "squash", false, "make one commit of the work, as yours")
	cmd.Flags().StringArrayVar(&flags.Only, "only", nil,
		"take only the changes to `PATH`, as one commit; may be repeated")
	return cmd
}
