package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/plan/installing"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/config"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/image/agentimage"
	"lazaret/lazaret-launch/internal/image/build"
	"lazaret/lazaret-launch/internal/image/imagestore"
	"lazaret/lazaret-launch/internal/image/toolchain"
	"lazaret/lazaret-launch/internal/secretcommand"
	"lazaret/policy/egress"
)

type buildOptions struct {
	base, version            string
	fresh, show, openNetwork bool
	branch                   bool
}

func buildCommand(a *app) *cobra.Command {
	var o buildOptions
	cmd := &cobra.Command{
		Use:   "build <profile>",
		Short: "Make or update an agent's image, and the project's",
		Long: "Make the image of an agent's profile: Debian, Node, the usual command-line tools and the agent.\n" +
			"Run it again to update the agent. Its login and the tools that it installed are kept.\n" +
			"In a project that has an image of its own, make that too. Every step runs under gVisor, behind a router.",
		Example:           "  lazaret-launch build claude\n  lazaret-launch build codex --agent-version 0.177.3",
		Args:              operands(1, 1),
		ValidArgsFunction: a.completeProfile,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.build(cmd.Context(), args[0], o) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.base, "base", "", "build on this Debian-based `IMAGE` instead of the profile's build.base")
	flags.StringVar(&o.version, "agent-version", "",
		"install this npm `VERSION` or tag instead of the profile's build.version")
	flags.BoolVar(&o.fresh, "no-cache", false, "run every step afresh")
	flags.BoolVar(&o.branch, "branch", false, "build the project's image for private checkouts, from your last commit")
	flags.BoolVar(&o.show, "print", false, "print the agent's Containerfile and build nothing")
	flags.BoolVar(&o.openNetwork, "open-network", false,
		"let the project's build reach the public internet, whatever the profile allows")
	return cmd
}

func (a *app) build(ctx context.Context, profile string, o buildOptions) error {
	l, err := a.load(askOrRefuse)
	if err != nil {
		return err
	}
	name, recipe, err := l.Image(profile)
	switch {
	case err != nil:
		return err
	case recipe == nil && (l.Toolchain() == nil || o.show || o.base != "" || o.version != ""):
		return fail.New(fmt.Sprintf("profile %s has nothing to build: it uses the image %s as it is", profile, name),
			"launch it; only a profile with a build table is built, and a project that names an image of its own")
	case o.show:
		_, err = fmt.Fprint(os.Stdout, agentimage.Containerfile)
		return err
	}
	p := plan.Plan{Profile: profile, Image: name, Egress: l.Addresses(profile)}
	if l.Toolchain() != nil {
		l.host.Flags.Branch = o.branch
		if p, err = l.plan(profile); err != nil {
			return err
		}
		p.Egress = installing.Egress(p.Egress)
		if err := secretcommand.Run(p.Egress.Secrets); err != nil {
			return err
		}
	}
	if p.Build, err = o.adjust(recipe); err != nil {
		return err
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	builder, err := a.newBuilder(ctx, p)
	if err != nil {
		return err
	}
	builder.Fresh, builder.Update = o.fresh, true
	if p.Build != nil {
		if err := a.buildAgent(ctx, builder, p); err != nil {
			return err
		}
	}
	if p.Toolchain != nil {
		name = "this project's image"
		if _, err := a.projectImage(ctx, builder, p, o.openNetwork); err != nil {
			return err
		}
	}
	cli.Tell("built " + name + "; start it with: lazaret-launch " + profile)
	return nil
}

// adjust returns recipe, which may be nil, as the flags change it.
func (o buildOptions) adjust(recipe *plan.Build) (_ *plan.Build, err error) {
	if recipe == nil {
		return nil, nil
	}
	adjusted := *recipe
	if o.base != "" {
		if adjusted.Base, err = config.ParseBase(o.base); err != nil {
			return nil, err
		}
	}
	if o.version != "" {
		adjusted.Version, err = config.ParseVersion(o.version)
	}
	return &adjusted, err
}

func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

// buildAgent makes the profile's own image. That holds nothing of a project, so it may reach the public internet,
// and the addresses that the profile may reach, since a mirror may be among them.
func (a *app) buildAgent(ctx context.Context, builder build.Builder, p plan.Plan) error {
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
	if slices.ContainsFunc(manifest.List(a.dirs.Run), func(m manifest.Manifest) bool { return m.Image == p.Image }) {
		cli.Tell("running sandboxes keep the earlier image until all of them have ended")
	} else {
		imagestore.Discard(ctx, builder.Tools, previous)
	}
	return nil
}

// ensureBuilt offers to build a profile's image if Lazaret makes it and it is not there yet.
func (a *app) ensureBuilt(ctx context.Context, builder build.Builder, p plan.Plan) error {
	if p.Build == nil || imagestore.Known(builder.Tools, a.dirs, p.Image) {
		return nil
	}
	if id, err := imagestore.ID(ctx, builder.Tools, p.Image); err != nil || id != "" {
		return fail.Hint(err, "run: lazaret-launch doctor")
	}
	refusal := fail.New("the image of profile "+p.Profile+" has not been built", "run: lazaret-launch build "+p.Profile)
	if !cli.CanAsk() {
		return refusal
	}
	cli.Tell(fmt.Sprintf("profile %s needs its image built, once.\nThat downloads %s, some Debian packages and %s.",
		p.Profile, p.Build.Base, p.Build.Package))
	if answer := cli.AskLine("Build it now? [Y/n] "); answer != "" && !cli.IsYes(answer) {
		return refusal
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	return a.buildAgent(ctx, builder, p)
}

// projectImage returns the project's image with the profile's agent on it, and builds it if need be.
func (a *app) projectImage(
	ctx context.Context, builder build.Builder, p plan.Plan, openNetwork bool,
) (_ image.Image, err error) {
	maker := toolchain.Maker{Builder: builder, Plan: p, OpenNetwork: openNetwork, Say: cli.Tell}
	if p.Build != nil {
		if maker.Agent, err = imagestore.Resolve(ctx, builder.Tools, a.dirs, p.Image, os.Stderr); err != nil {
			return image.Image{}, err
		}
	}
	ensure := func() (image.Image, error) {
		ctx, stop := interruptible(ctx)
		defer stop()
		return maker.Ensure(ctx)
	}
	made, err := ensure()
	failure, _ := errors.AsType[build.Failure](err)
	if len(failure.Refused) == 0 || openNetwork || p.Egress.Mode != egress.Ask || !cli.CanAsk() {
		return made, err
	}
	cli.Tell("the build failed, and its router said:\n" + strings.Join(failure.Refused, "\n"))
	if !cli.IsYes(cli.AskLine("Try again, and let this one build reach the public internet? [y/N] ")) {
		return made, err
	}
	maker.OpenNetwork = true
	return ensure()
}
