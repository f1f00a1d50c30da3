package main

import (
	"context"
	"errors"
	"fmt"

	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/client"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/proto/launchreview"
)

// runErrand does one thing for lazaret-review that needs Podman.
func runErrand() error {
	caller, err := helper.Channel[launchreview.Errand, clientkeeper.Reply](launchreview.MaxFrame)
	if err != nil {
		return err
	}
	errand, err := caller.Recv()
	if err != nil {
		return err
	}
	ctx, a := context.Background(), &app{}
	if a.dirs, err = dirs.Find(); err != nil {
		return err
	}
	if errand.Trial != nil {
		ctx, hungUp := context.WithCancel(ctx)
		defer hungUp()
		go func() {
			_, _ = caller.Recv()
			hungUp()
		}()
		return caller.Send(a.runTrial(ctx, *errand.Trial))
	}
	if errand.Inspect == nil {
		if errand.Stop != "" {
			a.stopOne(errand.Stop)
		}
		return caller.Send(clientkeeper.Failure(a.catchUp(ctx)))
	}
	id, stop, err := a.inspect(ctx, *errand.Inspect)
	if err != nil {
		return caller.Send(clientkeeper.Failure(err))
	}
	defer stop()
	if caller.Send(clientkeeper.Reply{Started: id}) == nil {
		_, _ = caller.Recv() // until it hangs up
	}
	return nil
}

func (a *app) inspect(ctx context.Context, what launchreview.Inspection) (id string, stop func(), err error) {
	p := plan.Plan{Image: plan.HostImage, DataRoot: what.DataRoot, Volumes: what.Mounts, Files: what.Files}
	o, err := a.newOrder(ctx, order.Inspect, p)
	if err != nil {
		return "", nil, err
	}
	process, err := a.startKeeper(ctx, o)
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
			err = fmt.Errorf("%w%s", client.ErrKeeperLost, process.LastWords())
		}
		if err = errors.Join(err, reply.Err()); err != nil {
			stop()
			return "", nil, a.explain(ctx, err)
		}
		if reply.Started != "" {
			return reply.Started, stop, nil
		}
	}
}
