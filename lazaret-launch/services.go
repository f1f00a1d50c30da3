package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"lazaret/lazaret-launch/internal/workspace/identity"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/config/projectfile"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/lazaret-launch/internal/services"
	"lazaret/lazaret-launch/internal/services/compose"
)

// addComposeServices completes a plan's services from its compose files, as the user agreed to them.
// One that lazaret.toml describes takes the place of one with the same name there.
func addComposeServices(stateDir string, p *plan.Plan) error {
	if p.Compose == nil {
		return services.Check(p.Services, p.Egress.HostPorts)
	}
	var files []compose.File
	for _, name := range p.Compose.Files {
		content, err := projectfile.Agreed(stateDir, p.Project, name)
		if err != nil {
			return err
		}
		files = append(files, compose.File{Name: name, Content: content})
	}
	variables := map[string]string{}
	for _, variable := range p.Env {
		if variable.From == "" { // check would print a value of the host's
			variables[variable.Name] = variable.Value
		}
	}
	found, err := compose.Read(context.Background(), files, *p.Compose, variables)
	if err != nil {
		return err
	}
	for _, service := range found.Services {
		if !slices.ContainsFunc(p.Services, func(s plan.Service) bool { return s.Name == service.Name }) {
			p.Services = append(p.Services, service)
		}
	}
	p.Warnings = append(p.Warnings, found.Notes...)
	return services.Check(p.Services, p.Egress.HostPorts)
}

// resolveServices finds each service's image, and pulls it if it is missing.
func (a *app) resolveServices(ctx context.Context, o order.Order) ([]services.Spec, error) {
	var specs []services.Spec
	for _, service := range o.Plan.Services {
		name := image.AsDockerNames(ctx, o.Tools, a.dirs, service.Image)
		found, err := image.Resolve(ctx, o.Tools, a.dirs, name, os.Stderr)
		if err != nil {
			return nil, a.explain(ctx, fmt.Errorf("service %s: %w", service.Name, err))
		}
		specs = append(specs, services.Spec{Service: service, From: found})
	}
	return specs, nil
}

func (a *app) serviceLogs(ctx context.Context, name, service string, tail int, follow bool) error {
	if err := plan.CheckName("sandbox", name); err != nil {
		return usageError{err}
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
	if stored := services.Stored(store); len(stored) == 0 {
		return fail.New(name+" has no services", "to see its own output: "+program+" logs "+name)
	} else if !slices.Contains(stored, service) {
		return fail.New(name+" has no service "+escape.Quote(service), "it has: "+strings.Join(stored, ", "))
	}
	reader := logReader(services.LogPath(store, service), tail)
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
