package main

import (
	"github.com/spf13/cobra"

	"lazaret/lazaret-launch/internal/proto/launchreview"
)

func undoCommand(a *app) *cobra.Command {
	var flags launchreview.Flags
	cmd := &cobra.Command{
		Use:   "undo NAME [PATH...]",
		Short: "Put your files back as they were at a sandbox's last launch in place",
		Long: `Put the project's files, or only those at and below each PATH, back as they were at the
sandbox's last launch in place: your edits, untracked files, and ignored ones.
It lists what it will restore and delete, and asks. Hidden files, your commits and the
agent's are not touched. Run it again to take the undo back.`,
		ValidArgsFunction: a.completeSaved,
		Args: func(cmd *cobra.Command, args []string) error {
			if flags.List || flags.Forget {
				return operands(1, 1)(cmd, args)
			}
			return operands(1, len(args))(cmd, args)
		},
		RunE: a.handOver(&flags),
	}
	cmd.Flags().BoolVarP(&flags.Yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&flags.List, "list", false, "list the saves of earlier launches and undos")
	cmd.Flags().IntVar(&flags.To, "to", 0, "go back to the save with this `NUMBER`")
	cmd.Flags().BoolVar(&flags.Forget, "forget", false, "delete the saves")
	cmd.MarkFlagsMutuallyExclusive("list", "to", "forget")
	return cmd
}

func (a *app) completeSaved(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return completeFirst(a.namesOf(launchreview.AboutSaves))(cmd, args, typed)
}
