package main

import (
	"context"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/podman"
)

// ensureBuilt refuses a launch whose image Lazaret has yet to build.
func (a *app) ensureBuilt(ctx context.Context, p plan.Plan) error {
	if p.Build == nil {
		return nil
	}
	tools, err := podman.Find(a.dirs)
	if err != nil {
		return err
	}
	if _, err := tools.Output(ctx, "image", "exists", p.Image); err != nil {
		return fail.New("the image "+p.Image+" has not been built", "run: lazaret-launch build "+p.Profile)
	}
	return nil
}
