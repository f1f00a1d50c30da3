package main

import (
	"context"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/helper"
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
	if a.Dirs, err = dirs.Find(); err != nil {
		return err
	}
	if errand.Trial != nil {
		ctx, hungUp := context.WithCancel(ctx)
		defer hungUp()
		go func() {
			_, _ = caller.Recv()
			hungUp()
		}()
		return caller.Send(a.RunTrial(ctx, *errand.Trial))
	}
	if errand.Inspect == nil {
		return caller.Send(clientkeeper.Failure(a.CatchUp(ctx)))
	}
	id, stop, err := a.Inspect(ctx, *errand.Inspect)
	if err != nil {
		return caller.Send(clientkeeper.Failure(err))
	}
	defer stop()
	if caller.Send(clientkeeper.Reply{Started: id}) == nil {
		_, _ = caller.Recv() // until it hangs up
	}
	return nil
}
