package launcher

import (
	"context"
	"fmt"
	"os"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/environment"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/image/imagestore"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/proto/launchbuild"
	"lazaret/lazaret-launch/internal/services/roster"
)

// resolveServices finds, pulls or builds each service's image, and copies the project's files that it mounts.
func (l *Launcher) resolveServices(ctx context.Context, o order.Order) ([]order.Service, error) {
	if err := environment.MakeCopies(ctx, l.Dirs, &o.Plan); err != nil {
		return nil, err
	}
	var specs []order.Service
	for _, service := range o.Plan.Services {
		found, err := l.serviceImage(ctx, o, service)
		if err != nil {
			err = l.explain(fmt.Errorf("service %s: %w", service.Name, err))
			if service.FromCompose {
				err = fail.Hint(err, roster.WithSkipAdvice(fail.HintOf(err), service.Name))
			}
			return nil, err
		}
		specs = append(specs, order.Service{Service: service, From: found})
	}
	return specs, nil
}

func (l *Launcher) serviceImage(ctx context.Context, o order.Order, service plan.Service) (image.Image, error) {
	if service.Build == nil {
		name := imagestore.AsDockerNames(ctx, o.Tools, l.Dirs, service.Image)
		return imagestore.Resolve(ctx, o.Tools, l.Dirs, name, os.Stderr)
	}
	job := jobFor(o)
	job.Service, job.Plan.Toolchain = service.Name, service.Build
	made, err := l.runJob(ctx, launchbuild.Project, job)
	return made.Image, err
}
