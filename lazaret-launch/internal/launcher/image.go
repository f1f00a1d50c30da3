package launcher

import (
	"context"
	"os"
	"slices"
	"strings"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/environment"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/image/imagestore"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/proto/launchbuild"
)

// resolveImage finds or builds a launch's image, and completes the parts of the plan that depend on it.
func (l *Launcher) resolveImage(ctx context.Context, o *order.Order) (err error) {
	p := &o.Plan
	if err := l.ensureBuilt(ctx, jobFor(*o)); err != nil {
		return err
	}
	var own image.Image // the profile's; a project's toolchain may make it needless
	if p.Toolchain == nil || len(p.Toolchain.Provides) > 0 {
		if own, err = l.profileImage(ctx, *o); err != nil {
			return err
		}
		if p.Toolchain != nil && imagestore.HasPrograms(own, p.Toolchain.Provides) {
			p.Toolchain = nil
		}
	}
	if p.Toolchain != nil {
		if own, err = l.projectImage(ctx, jobFor(*o)); err != nil {
			return err
		}
		p.Image = own.Name
	}
	if p.Docker {
		job := jobFor(*o)
		job.Base = own
		made, err := l.runJob(ctx, launchbuild.Docker, job)
		if err != nil {
			return err
		}
		own = made.Image
	}
	if p.Image != plan.HostImage {
		o.Image = own
	}
	if len(p.Command) == 0 && p.Toolchain == nil {
		p.Command = slices.Concat(own.Entrypoint, own.Cmd)
	}
	if err := environment.AddImage(l.Dirs, p, own); err != nil {
		return err
	}
	p.Command = environment.WithStart(p.Toolchain, p.Command)
	p.Env = completeEnv(*p, own)
	l.trace("image found")
	return nil
}

// profileImage describes the image that the profile names, even if that is the host's.
func (l *Launcher) profileImage(ctx context.Context, o order.Order) (image.Image, error) {
	if o.Plan.Image == plan.HostImage {
		return image.Image{Env: []string{"PATH=" + image.HostPath}, Layers: []string{"/"}}, nil
	}
	img, err := imagestore.Resolve(ctx, o.Tools, l.Dirs, o.Plan.Image, os.Stderr)
	return img, l.explain(err)
}

// completeEnv returns the plan's variables, above those of a devcontainer.json, and with the plan's path in front of
// whichever PATH holds.
func completeEnv(p plan.Plan, img image.Image) []plan.Variable {
	env := p.Env
	if p.Toolchain != nil {
		// A variable that is a secret must keep its placeholder.
		beneath := slices.DeleteFunc(environment.Variables(p.Toolchain.Env, img.Env), func(v plan.Variable) bool {
			return slices.ContainsFunc(p.Egress.Secrets, func(s plan.Secret) bool { return s.Name == v.Name })
		})
		for i := range beneath {
			beneath[i].InProject = true
		}
		env = slices.Concat(beneath, env)
	}
	if !p.OwnsPath() {
		return env
	}
	configured := ""
	for _, v := range env {
		if v.Name == "PATH" {
			configured = v.Value
		}
	}
	path := strings.Join(append(slices.Clone(p.Path), img.Path(configured)), ":")
	return append(slices.Clone(env), plan.Variable{Name: "PATH", Value: path},
		plan.Variable{Name: plan.LoginPath, Value: path})
}
