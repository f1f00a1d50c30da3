package launcher

import (
	"context"
	"fmt"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/plan/installing"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/cli/interrupt"
	"lazaret/lazaret-launch/internal/config"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/image/imagestore"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/proto/launchbuild"
	"lazaret/lazaret-launch/internal/secretcommand"
	"lazaret/lazaret-launch/internal/settings"
	"lazaret/policy/egress"
)

// BuildOptions are the flags of the verb build.
type BuildOptions struct {
	Base, Version             string
	Fresh, Print, OpenNetwork bool
	Branch                    bool
}

// Build makes the profile's image and the project's, whether or not they are there.
func (l *Launcher) Build(ctx context.Context, profile string, o BuildOptions) error {
	layers, err := l.Load(settings.AskOrRefuse)
	if err != nil {
		return err
	}
	name, recipe, err := layers.Image(profile)
	switch {
	case err != nil:
		return err
	case recipe == nil && (!layers.HasToolchain() || o.Print || o.Base != "" || o.Version != ""):
		return fail.New(fmt.Sprintf("profile %s has nothing to build: it uses the image %s as it is", profile, name),
			"launch it; only a profile with a build table is built, and a project that names an image of its own")
	case o.Print:
		shown, err := l.runJob(ctx, launchbuild.Containerfile, launchbuild.Job{Dirs: l.Dirs})
		if err == nil {
			_, err = fmt.Print(shown.Containerfile)
		}
		return err
	}
	p := plan.Plan{Profile: profile, Image: name, Egress: layers.Addresses(profile)}
	if layers.HasToolchain() {
		layers.Host.Flags.Branch = o.Branch
		if p, err = layers.CompletePlan(profile); err != nil {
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
	toBuild, err := l.newOrder(ctx, order.Build, p)
	if err != nil {
		return err
	}
	job := jobFor(toBuild)
	job.Fresh, job.Update, job.OpenNetwork = o.Fresh, true, o.OpenNetwork
	if p.Build != nil {
		if _, err := l.runJob(ctx, launchbuild.Agent, job); err != nil {
			return err
		}
	}
	if p.Toolchain != nil {
		name = "this project's image"
		if _, err := l.projectImage(ctx, job); err != nil {
			return err
		}
	}
	cli.Tell("built " + name + "; start it with: lazaret-launch " + profile)
	return nil
}

// adjust returns recipe, which may be nil, as the flags change it.
func (o BuildOptions) adjust(recipe *plan.Build) (_ *plan.Build, err error) {
	if recipe == nil {
		return nil, nil
	}
	adjusted := *recipe
	if o.Base != "" {
		if adjusted.Base, err = config.ParseBase(o.Base); err != nil {
			return nil, err
		}
	}
	if o.Version != "" {
		adjusted.Version, err = config.ParseVersion(o.Version)
	}
	return &adjusted, err
}

// ensureBuilt offers to build a profile's image if Lazaret makes it and it is not there yet.
func (l *Launcher) ensureBuilt(ctx context.Context, job launchbuild.Job) error {
	p := job.Plan
	if p.Build == nil || imagestore.Known(job.Tools, l.Dirs, p.Image) {
		return nil
	}
	if id, err := imagestore.ID(ctx, job.Tools, p.Image); err != nil || id != "" {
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
	_, err := l.runJob(ctx, launchbuild.Agent, job)
	return err
}

// projectImage returns the project's image with the profile's agent on it, and builds it if need be.
func (l *Launcher) projectImage(ctx context.Context, job launchbuild.Job) (image.Image, error) {
	made, err := l.runJob(ctx, launchbuild.Project, job)
	if len(made.Refused) == 0 || job.OpenNetwork || job.Plan.Egress.Mode != egress.Ask || !cli.CanAsk() {
		return made.Image, err
	}
	cli.Tell("the build failed, and its router said:\n" + strings.Join(made.Refused, "\n"))
	if !cli.IsYes(cli.AskLine("Try again, and let this one build reach the public internet? [y/N] ")) {
		return made.Image, err
	}
	job.OpenNetwork = true
	made, err = l.runJob(ctx, launchbuild.Project, job)
	return made.Image, err
}

// jobFor returns a job whose builds are logged and limited as the sandbox of o would be.
func jobFor(o order.Order) launchbuild.Job {
	return launchbuild.Job{Dirs: o.Dirs, Tools: o.Tools, Plan: o.Plan}
}

func (l *Launcher) runJob(ctx context.Context, goal launchbuild.Goal, job launchbuild.Job) (launchbuild.Result, error) {
	ctx, stop := interrupt.Context(ctx)
	defer stop()
	job.Goal = goal
	result, err := job.Run(ctx)
	if err != nil {
		_ = l.Reap(context.WithoutCancel(ctx)) // the next launch tries again
	}
	return result, err
}
