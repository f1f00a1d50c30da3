package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"lazaret/internal/plan"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/journal/keepers"
	"lazaret/lazaret-launch/internal/journal/unread"
	"lazaret/lazaret-launch/internal/live"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/order/spawn"
	"lazaret/lazaret-launch/internal/podman"
	"lazaret/lazaret-launch/internal/podman/runsc"
	"lazaret/lazaret-launch/internal/proto/launchdoctor"
)

func (a *app) newOrder(ctx context.Context, task order.Task, p plan.Plan) (order.Order, error) {
	tools, err := podman.Find()
	if err != nil {
		err = a.explain(ctx, err)
	} else if task != order.Reap && task != order.Rescan {
		var newest runsc.Copy
		newest, err = runsc.Newest(ctx, a.dirs)
		tools.Runsc = newest.Path
	}
	return order.Order{Task: task, Dirs: a.dirs, Tools: tools, Plan: p, Clock: a.clock}, err
}

func (a *app) startKeeper(ctx context.Context, o order.Order) (*spawn.Process, error) {
	process, err := spawn.Keeper(a.dirs, o.Tools)
	if err != nil {
		return nil, a.explain(ctx, err)
	}
	return process, process.Order(o)
}

// explain replaces a raw failure to start with doctor's advice, where it has any.
func (a *app) explain(_ context.Context, err error) error { return launchdoctor.Explain(a.dirs, err) }

// catchUp deals with sandboxes that were killed or that ended unwatched, and shows their closing lines.
func (a *app) catchUp(ctx context.Context) (err error) {
	if keepers.AnyDead(a.dirs) {
		err = a.reap(ctx)
	}
	for _, text := range unread.Take(a.dirs) {
		cli.Tell(text)
	}
	return err
}

// reap clears away what dead keepers left.
func (a *app) reap(ctx context.Context) error { return a.clearUp(ctx, order.Reap) }

// clearUp starts a keeper for a task that needs no sandbox, and waits for its one reply.
func (a *app) clearUp(ctx context.Context, task order.Task) error {
	a.withholdSecrets()
	o, err := a.newOrder(ctx, task, plan.Plan{})
	if err != nil {
		return err
	}
	process, err := a.startKeeper(ctx, o)
	if err != nil {
		return err
	}
	defer func() { _ = process.Close() }()
	reply, err := process.Recv()
	return errors.Join(err, reply.Err())
}

func (a *app) live() []manifest.Manifest { return live.All(a.dirs.Run) }

// completeSandbox completes a verb's first argument.
func (a *app) completeSandbox(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var names []string
	for _, m := range a.live() {
		if len(args) == 0 || cmd.Name() == "stop" && !slices.Contains(args, m.Name) {
			names = append(names, m.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
