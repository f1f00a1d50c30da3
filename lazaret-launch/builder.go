package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/client"
	"lazaret/lazaret-launch/internal/image/build"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/podman"
)

func (a *app) newBuilder(ctx context.Context, p plan.Plan) (build.Builder, error) {
	o, err := a.newOrder(ctx, order.Build, p)
	return a.builderFor(o), err
}

// builderFor returns a builder whose builds are logged and limited as the sandbox of launch would be.
func (a *app) builderFor(launch order.Order) build.Builder {
	p := launch.Plan
	run := func(ctx context.Context, spec podman.BuildSpec, egress plan.Egress, output io.Writer) ([]string, error) {
		return a.runBuild(ctx, output, order.Order{
			Task: order.Build, Dirs: a.dirs, Tools: launch.Tools, Build: &spec,
			Plan: plan.Plan{Profile: p.Profile, Project: p.Project, Limits: p.Limits, Egress: egress},
		})
	}
	return build.Builder{Tools: launch.Tools, Dirs: a.dirs, Progress: os.Stderr, Run: run}
}

// runBuild relays a keeper's build, and returns once that keeper has cleared everything away.
func (a *app) runBuild(ctx context.Context, output io.Writer, o order.Order) (refused []string, err error) {
	process, err := a.startKeeper(ctx, o)
	if err != nil {
		return nil, err
	}
	defer func() { _ = process.Close() }()
	defer context.AfterFunc(ctx, func() { _ = process.CloseWrite() })()
	for {
		reply, err := process.Recv()
		if err != nil {
			_ = a.reap(context.WithoutCancel(ctx)) // the next launch tries again
			return nil, fmt.Errorf("%w%s", client.ErrKeeperLost, process.LastWords())
		}
		if reply.Exit != nil {
			return reply.Notes, reply.Err()
		}
		_, _ = io.WriteString(output, strings.Join(reply.Notes, ""))
	}
}
