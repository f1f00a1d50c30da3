package main

import (
	"context"
	"math"
	"os"
	"os/signal"

	"github.com/spf13/cobra"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/config"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/trial"
)

func testCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "test NAME...",
		Short: "Run the project's tests on what merge would produce",
		Long: "Run project.test on what merging each sandbox would produce, in a fresh sandbox that has the set-up and\n" +
			"the services, but no secret and nothing that the agent left behind. Exit with 0 if all pass, else 1.",
		Args:              operands(1, math.MaxInt),
		ValidArgsFunction: a.completeFrom(launchreview.AboutWork),
		RunE: func(cmd *cobra.Command, names []string) error {
			l, err := a.load(askOrRefuse)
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

// trialOrder returns the order that package trial starts from.
func (a *app) trialOrder(ctx context.Context, profile string) (order.Order, error) {
	p, err := a.plan(profile, config.Flags{Branch: true})
	if err != nil {
		return order.Order{}, err
	}
	p.Warnings = nil // its launches have said them
	return a.resolveOpen(ctx, p)
}

// runTrial is the errand of that name.
func (a *app) runTrial(ctx context.Context, what launchreview.Trial) clientkeeper.Reply {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	a.configFile, a.ignoreProjectFile = what.Scene.Tests.ConfigFile, what.Scene.Tests.IgnoreProjectFile
	o, err := a.trialOrder(ctx, what.Profile)
	if err != nil {
		return clientkeeper.Failure(err)
	}
	o.Plan.Test = what.Scene.Tests.Command
	status, output, err := trial.Test(ctx, o, what.Commit)
	reply := clientkeeper.Failure(err)
	reply.Exit, reply.Notes = &status, []string{output}
	return reply
}
