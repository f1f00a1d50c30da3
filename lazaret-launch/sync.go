package main

import (
	"github.com/spf13/cobra"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/live"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/stored"
)

func syncCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "sync NAME",
		Short: "Give a sandbox your branches and tags as they are now",
		Long: "Give a running or stopped sandbox your branches and tags as they are now, so that it can rebase.\n" +
			"Commits that you made on the agent's branch are merged into its private checkout.",
		Args:              operands(1, 1),
		ValidArgsFunction: a.completeFrom(launchreview.AboutWork),
		RunE:              a.handOver(&launchreview.Flags{}),
	}
}

// confirmInPlace asks before a name that has a private checkout is launched in the user's own directory,
// since a forgotten --branch would hand the agent their files.
func (a *app) confirmInPlace(p plan.Plan, name string) error {
	if p.Branch || !cli.CanAsk() {
		return nil
	}
	if name == "" {
		name = p.Profile
	}
	work, err := stored.At(a.Dirs.State, p.DataRoot, p.Project).Work(name)
	if err != nil || !work.Private {
		return nil //nolint:nilerr // the launch reports a store that cannot be read
	}
	if _, err := live.Find(a.Dirs.Run, name); err == nil {
		return nil // this launch gets another name, or is refused
	}
	cli.Tell(name + " last worked in a private checkout; without --branch it works on your own files")
	if !cli.IsYes(cli.AskLine("Launch in place? [y/N] ")) {
		return fail.New("nothing was launched", "to go on in the private checkout, add --branch")
	}
	return nil
}
