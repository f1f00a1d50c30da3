package launcher

import (
	"context"
	"os"
	"os/signal"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/config"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/settings"
	"lazaret/lazaret-launch/internal/trial"
)

// TrialOrder returns the order that package trial starts from.
func (l *Launcher) TrialOrder(ctx context.Context, profile string) (order.Order, error) {
	layers, err := l.Load(settings.AskOrRefuse)
	if err != nil {
		return order.Order{}, err
	}
	p, err := l.Plan(layers, profile, config.Flags{Branch: true})
	if err != nil {
		return order.Order{}, err
	}
	p.Warnings = nil // its launches have said them
	for i, secret := range p.Egress.Secrets {
		if !secret.Setup { // a trial does not get it, so its value is not fetched
			p.Egress.Secrets[i].Command = nil
		}
	}
	return l.resolveOpen(ctx, p, Options{isTrial: true})
}

// RunTrial is the errand of that name.
func (l *Launcher) RunTrial(ctx context.Context, what launchreview.Trial) clientkeeper.Reply {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	l.ConfigFile, l.IgnoreProjectFile = what.Scene.Tests.ConfigFile, what.Scene.Tests.IgnoreProjectFile
	if info, err := os.Stat(l.ConfigFile); err == nil && info.Mode()&os.ModeNamedPipe != 0 {
		return clientkeeper.Failure(fail.New("the tests cannot run with a --config that can be read only once",
			"put it in a file"))
	}
	o, err := l.TrialOrder(ctx, what.Profile)
	if err != nil {
		return clientkeeper.Failure(err)
	}
	o.Plan.Test = what.Scene.Tests.Command
	status, output, err := trial.Test(ctx, o, what.Commit, cli.Tell)
	reply := clientkeeper.Failure(err)
	reply.Exit, reply.Notes = &status, []string{output}
	return reply
}
