package launcher

import (
	"context"
	"errors"
	"fmt"

	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/journal/keepers"
	"lazaret/lazaret-launch/internal/journal/unread"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/order/spawn"
	"lazaret/lazaret-launch/internal/podman"
	"lazaret/lazaret-launch/internal/podman/runsc"
	"lazaret/lazaret-launch/internal/proto/launchdoctor"
	"lazaret/lazaret-launch/internal/proto/launchreview"
)

func (l *Launcher) newOrder(ctx context.Context, task order.Task, p plan.Plan) (order.Order, error) {
	tools, err := podman.Find()
	if err != nil {
		err = l.explain(err)
	} else if task != order.Reap && task != order.Rescan {
		var newest runsc.Copy
		newest, err = runsc.Newest(ctx, l.Dirs)
		tools.Runsc = newest.Path
	}
	return order.Order{Task: task, Dirs: l.Dirs, Tools: tools, Plan: p, Clock: l.Clock}, err
}

func (l *Launcher) startKeeper(o order.Order) (*spawn.Process, error) {
	process, err := spawn.Keeper(l.Dirs, o.Tools)
	if err != nil {
		return nil, l.explain(err)
	}
	return process, process.Order(o)
}

// explain replaces a raw failure to start with doctor's advice, where it has any.
func (l *Launcher) explain(err error) error { return launchdoctor.Explain(l.Dirs, err) }

// CatchUp deals with sandboxes that were killed or that ended unwatched, and shows their closing lines.
func (l *Launcher) CatchUp(ctx context.Context) error {
	err := l.Reap(ctx)
	cli.TellAll(unread.Take(l.Dirs))
	return err
}

// Reap clears away what dead keepers left, if any did.
func (l *Launcher) Reap(ctx context.Context) error {
	if !keepers.AnyDead(l.Dirs) {
		return nil
	}
	return l.ClearUp(ctx, order.Reap)
}

// ClearUp starts a keeper for a task that needs no sandbox, and waits for its one reply.
func (l *Launcher) ClearUp(ctx context.Context, task order.Task) error {
	l.WithholdSecrets()
	o, err := l.newOrder(ctx, task, plan.Plan{})
	if err != nil {
		return err
	}
	process, err := l.startKeeper(o)
	if err != nil {
		return err
	}
	defer func() { _ = process.Close() }()
	reply, err := process.Recv()
	return errors.Join(err, reply.Err())
}

// Inspect starts a sandbox in which lazaret-review looks at stored work. It lasts until stop.
func (l *Launcher) Inspect(ctx context.Context, what launchreview.Inspection) (id string, stop func(), err error) {
	p := plan.Plan{Image: plan.HostImage, DataRoot: what.DataRoot, Volumes: what.Mounts, Files: what.Files}
	o, err := l.newOrder(ctx, order.Inspect, p)
	if err != nil {
		return "", nil, err
	}
	process, err := l.startKeeper(o)
	if err != nil {
		return "", nil, err
	}
	// The keeper takes the half-close for a hang-up, and closes its end once the sandbox is dead.
	stop = func() {
		_ = process.CloseWrite()
		_, _ = process.Recv()
		_ = process.Close()
	}
	for {
		reply, err := process.Recv()
		if err != nil {
			err = fmt.Errorf("%w%s", clientkeeper.ErrKeeperLost, process.LastWords())
		}
		if err = errors.Join(err, reply.Err()); err != nil {
			stop()
			return "", nil, l.explain(err)
		}
		if reply.Started != "" {
			return reply.Started, stop, nil
		}
	}
}
