package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/environment"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/image/imagestore"
	"lazaret/lazaret-launch/internal/image/toolchain"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/lazaret-launch/internal/services/roster"
	"lazaret/lazaret-launch/internal/workspace/identity"
)

// resolveServices finds, pulls or builds each service's image, and copies the project's files that it mounts.
func (a *app) resolveServices(ctx context.Context, o order.Order) ([]order.Service, error) {
	if err := environment.MakeCopies(ctx, a.dirs, &o.Plan); err != nil {
		return nil, err
	}
	var specs []order.Service
	for _, service := range o.Plan.Services {
		found, err := a.serviceImage(ctx, o, service)
		if err != nil {
			err = a.explain(ctx, fmt.Errorf("service %s: %w", service.Name, err))
			if service.FromCompose {
				err = fail.Hint(err, roster.WithSkipAdvice(fail.HintOf(err), service.Name))
			}
			return nil, err
		}
		specs = append(specs, order.Service{Service: service, From: found})
	}
	return specs, nil
}

func (a *app) serviceImage(ctx context.Context, o order.Order, service plan.Service) (image.Image, error) {
	if service.Build == nil {
		name := imagestore.AsDockerNames(ctx, o.Tools, a.dirs, service.Image)
		return imagestore.Resolve(ctx, o.Tools, a.dirs, name, os.Stderr)
	}
	maker := toolchain.Maker{Builder: a.builderFor(o), Plan: o.Plan, Service: service.Name, Say: cli.Tell}
	maker.Plan.Toolchain = service.Build
	ctx, stop := interruptible(ctx)
	defer stop()
	return maker.Ensure(ctx)
}

func (a *app) serviceLogs(ctx context.Context, name, service string, tail int, follow bool) error {
	if err := plan.CheckName("sandbox", name); err != nil {
		return cli.UsageError{Err: err}
	}
	ended := make(chan struct{})
	store, isHere := a.storeHere(name)
	record, err := a.findRecord(name)
	switch {
	case err == nil && (!isHere || a.isHere(record)):
		store = own.Of(record.DataRoot, record.ProjectKey, name)
		go func() {
			defer close(ended)
			_, _ = record.Folder(a.dirs.State).Await()
		}()
	case isHere: // one that ran in the foreground, or never got as far as its command, has no record
		close(ended)
	default:
		return err
	}
	if stored := roster.Stored(store); len(stored) == 0 {
		return fail.New(name+" has no services", "to see its own output: "+program+" logs "+name)
	} else if !slices.Contains(stored, service) {
		return fail.New(name+" has no service "+escape.Quote(service), "it has: "+strings.Join(stored, ", "))
	}
	reader := logReader(roster.LogPath(store, service), tail)
	if follow {
		return reader.Follow(ctx, ended)
	}
	return reader.Print()
}

// storeHere returns what the current project's sandbox of this name keeps for itself.
func (a *app) storeHere(name string) (store own.Store, exists bool) {
	scene, err := a.scene()
	if err != nil {
		return store, false
	}
	project, known := identity.Find(scene.DataRoot, scene.Project)
	store = own.Of(scene.DataRoot, project.Key, name)
	return store, known && store.Exists()
}
