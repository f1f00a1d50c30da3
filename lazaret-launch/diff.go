package main

import (
	"github.com/spf13/cobra"

	"lazaret/lazaret-launch/internal/proto/launchreview"
)

func diffCommand(a *app) *cobra.Command {
	var flags launchreview.Flags
	cmd := &cobra.Command{
		Use:   "diff NAME [BRANCH]",
		Short: "Show what a sandbox changed in this project, risky paths first",
		Long: `Show exactly what merging the sandbox's commits would change, then what it has not committed.
In place, that is every change since the launch, ignored files included. Paths that your machine
may act on unasked are listed first. BRANCH picks another branch that the agent made.
Control characters are shown escaped. On a terminal it uses your git's pager and colours.`,
		Args:              operands(1, 2),
		ValidArgsFunction: completeFirst(a.namesOf(launchreview.AboutWork)),
		RunE:              a.handOver(&flags),
	}
	cmd.Flags().BoolVar(&flags.Stat, "stat", false, "list the files without their changes")
	cmd.Flags().BoolVar(&flags.NoPager, "no-pager", false, "print without a pager")
	cmd.Flags().BoolVar(&flags.New, "new", false, "of the commits, show only what is new since your last diff")
	cmd.Flags().StringArrayVar(&flags.Only, "only", nil, "show what merge --only `PATH` would take; may be repeated")
	return cmd
}
