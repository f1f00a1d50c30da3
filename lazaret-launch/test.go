package main

import (
	"math"

	"github.com/spf13/cobra"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/settings"
)

func testCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "test NAME...",
		Short: "Run the project's tests on what merge would produce",
		Long: "Run project.test on what merging each sandbox would produce, in a fresh sandbox that has the set-up and\n" +
			"the services, but no secret and nothing that the agent left behind. Exit with 0 if all pass, else 1.",
		Args:              operands(1, math.MaxInt),
		ValidArgsFunction: completeEach(a.namesOf(launchreview.AboutWork)),
		RunE: func(cmd *cobra.Command, names []string) error {
			l, err := a.Load(settings.AskOrRefuse)
			if err != nil {
				return err
			}
			if l.Test() == "" {
				return fail.New("this project does not say how it is tested",
					`add, for example, test = "make test" under [project] in lazaret.toml`)
			}
			return a.handOver(&launchreview.Flags{})(cmd, names)
		},
	}
}
