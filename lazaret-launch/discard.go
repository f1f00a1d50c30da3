package main

import (
	"math"

	"github.com/spf13/cobra"

	"lazaret/lazaret-launch/internal/proto/launchreview"
)

const projectUsage = "act on the project that lies, or lay, in `DIR`"

func discardCommand(a *app) *cobra.Command {
	var flags launchreview.Flags
	cmd := &cobra.Command{
		Use:   "discard NAME... | --merged | --purge",
		Short: "Set a sandbox aside, with its branches, checkout, conversations and log",
		Long: `Stop the sandbox, and set all of it aside: branches, stashes, private checkout, layers,
conversations and log. For seven days, restore brings it back. Unmerged work is listed first.
Your project's files are never touched.

--purge deletes at once, with what was discarded under that name earlier. With no name, it
deletes all that was discarded in this project.`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case flags.Merged:
				return operands(0, 0)(cmd, args)
			case flags.Purge:
				return nil
			}
			return operands(1, math.MaxInt)(cmd, args)
		},
		ValidArgsFunction: completeEach(a.namesOf(launchreview.AboutStored)),
		RunE:              a.handOver(&flags),
	}
	cmd.Flags().BoolVarP(&flags.Yes, "yes", "y", false, "do not ask, even about unmerged work")
	cmd.Flags().BoolVar(&flags.Merged, "merged", false, "every ended sandbox of this project that has nothing unmerged")
	cmd.Flags().BoolVar(&flags.Purge, "purge", false, "delete at once; this cannot be taken back")
	cmd.Flags().StringVar(&flags.Project, "project", "", projectUsage)
	return cmd
}
