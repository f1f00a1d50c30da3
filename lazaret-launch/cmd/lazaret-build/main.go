// Lazaret-build makes one image: an agent's, a project's or a service's. It reads a build's context, works out the
// steps, and has a keeper run each under gVisor.
//
// It trusts the launcher's job, and Podman. It holds the secrets that a build's router adds, on their way to the
// keeper. It reads no configuration and has no terminal to ask on. It has the user's rights, so its loss would cost
// everything.
//
//go:debug updatemaxprocs=0
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/secretenv"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/cli/interrupt"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/image/agentimage"
	"lazaret/lazaret-launch/internal/image/build"
	"lazaret/lazaret-launch/internal/image/imagestore"
	"lazaret/lazaret-launch/internal/image/toolchain"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/order/spawn"
	"lazaret/lazaret-launch/internal/podman"
	"lazaret/lazaret-launch/internal/proto/launchbuild"
	"lazaret/lazaret-launch/internal/proto/launchdoctor"
	"lazaret/policy/egress"
)

func main() {
	if err := secretenv.Conceal(); err != nil {
		cli.Exit(err)
	}
	helper.Main(launchbuild.Program, serve)
}

// serve takes one launchbuild.Job.
func serve([]string) error {
	ctx, stop := interrupt.Context(context.Background())
	defer stop()
	launcher, err := helper.Channel[launchbuild.Job, launchbuild.Result](launchbuild.MaxFrame)
	if err != nil {
		return err
	}
	job, err := launcher.Recv()
	if err != nil {
		return err
	}
	go func() {
		_, _ = launcher.Recv() // until it hangs up
		stop()
	}()
	result, err := do(ctx, job)
	failure, _ := errors.AsType[build.Failure](err)
	result.Outcome, result.Refused = clientkeeper.Failure(err), failure.Refused
	return launcher.Send(result)
}

func do(ctx context.Context, job launchbuild.Job) (result launchbuild.Result, err error) {
	if job.Plan, err = job.WholePlan(); err != nil {
		return result, err
	}
	switch job.Goal {
	case launchbuild.Containerfile:
		result.Containerfile = agentimage.Containerfile
	case launchbuild.Agent:
		err = buildAgent(ctx, builderFor(job), job.Plan)
	case launchbuild.Project:
		result.Image, err = projectImage(ctx, job)
	case launchbuild.Docker:
		maker := toolchain.Maker{Builder: builderFor(job), Plan: job.Plan, Say: cli.Tell}
		result.Image, err = maker.WithDocker(ctx, job.Base)
	}
	return result, err
}

// projectImage returns the project's image with the profile's agent on it, or a service's.
func projectImage(ctx context.Context, job launchbuild.Job) (_ image.Image, err error) {
	maker := toolchain.Maker{
		Builder: builderFor(job), Plan: job.Plan, Service: job.Service, OpenNetwork: job.OpenNetwork, Say: cli.Tell,
	}
	if job.Plan.Build != nil && job.Service == "" {
		if maker.Agent, err = imagestore.Resolve(ctx, job.Tools, job.Dirs, job.Plan.Image, os.Stderr); err != nil {
			return image.Image{}, err
		}
	}
	return maker.Ensure(ctx)
}

// buildAgent makes the profile's own image. That holds nothing of a project, so it may reach the public internet,
// and the addresses that the profile may reach, since a mirror may be among them.
func buildAgent(ctx context.Context, builder build.Builder, p plan.Plan) error {
	previous, err := imagestore.ID(ctx, builder.Tools, p.Image)
	if err != nil {
		return fail.Hint(err, "run: lazaret-launch doctor")
	}
	network := plan.Egress{
		Mode: egress.Default, DefaultAllow: p.Egress.DefaultAllow, DefaultDeny: p.Egress.DefaultDeny,
		Allow: p.Egress.Allow, AllowPorts: p.Egress.AllowPorts,
	}
	cli.Tell(fmt.Sprintf("building %s from %s@%s on %s", p.Image, p.Build.Package, p.Build.Version, p.Build.Base))
	if err := agentimage.Build(ctx, builder, p.Image, *p.Build, network); err != nil {
		return err
	}
	if builder.IsInUse(p.Image) {
		cli.Tell("running sandboxes keep the earlier image until all of them have ended")
	} else {
		imagestore.Discard(ctx, builder.Tools, previous)
	}
	return nil
}

// builderFor returns a builder whose builds are logged and limited as the job's sandbox would be.
func builderFor(job launchbuild.Job) build.Builder {
	p := job.Plan
	run := func(ctx context.Context, spec podman.BuildSpec, egress plan.Egress, output io.Writer) ([]string, error) {
		return runBuild(ctx, output, order.Order{
			Task: order.Build, Dirs: job.Dirs, Tools: job.Tools, Build: &spec,
			Plan: plan.Plan{Profile: p.Profile, Project: p.Project, Limits: p.Limits, Egress: egress},
		})
	}
	return build.Builder{
		Tools: job.Tools, Dirs: job.Dirs, Progress: os.Stderr, Run: run,
		Fresh: job.Fresh, Update: job.Update,
	}
}

// runBuild relays a keeper's build, and returns once that keeper has cleared everything away.
func runBuild(ctx context.Context, output io.Writer, o order.Order) (refused []string, err error) {
	process, err := spawn.Keeper(o.Dirs, o.Tools)
	if err != nil {
		return nil, launchdoctor.Explain(o.Dirs, err)
	}
	defer func() { _ = process.Close() }()
	if err := process.Order(o); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = process.CloseWrite() })()
	for {
		reply, err := process.Recv()
		if err != nil {
			return nil, fmt.Errorf("%w%s", clientkeeper.ErrKeeperLost, process.LastWords())
		}
		if reply.Exit != nil {
			return reply.Notes, reply.Err()
		}
		_, _ = io.WriteString(output, strings.Join(reply.Notes, ""))
	}
}
