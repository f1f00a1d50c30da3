package keeper

import (
	"lazaret/internal/plan"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/journal"
	"lazaret/lazaret-launch/internal/runtime"
)

// assemble gives each part what it needs, declares their order, and opens the control socket.
func assemble(box *sandbox, life *lifecycle) (parts, error) {
	if err := box.open(); err != nil {
		return nil, err
	}
	l, stage, note := box.launch, box.stage, life.console.Note

	ports := &portsPart{launch: l, stage: stage, listing: life.listing, open: map[plan.Port]published{}}
	limits := &limitsPart{launch: l, warnings: box.limitWarnings, listing: life.listing, note: note, abort: life.abort}
	health := &health{launch: l, listing: life.listing, note: note, alert: life.console.Alert}
	network := &networkPart{launch: l, stage: stage, env: box.env, health: health, init: box.init}
	escalation := newEscalation(l, stage, note, health)
	layers := &layersPart{launch: l, stage: stage, journal: box.journal, note: note, abort: life.abort}
	box.beforeBoot = layers.expectMounts
	workspace := newWorkspace(l, stage, life)
	setup := &setupPart{launch: l, stage: stage, console: life.console, layers: layers, workspace: workspace}
	services := newServices(box, life)
	box.services = services.group

	// A port that is taken refuses the launch before anything is stored.
	first := []part{ports}
	// The workspace's exit scan would otherwise share the processors with the router's removal.
	scan := []part{workspace}
	all := parts{
		{name: "ports", part: ports},
		{name: "limits", part: limits},
		{
			name: "setup", part: setup, undo: journal.Scratch,
			after: after{
				prepareStep: {layers, workspace}, readyStep: {workspace}, reportStep: {layers, services, workspace},
			},
		},
		{name: "network", part: network, after: after{prepareStep: first, reportStep: scan}, complains: true},
		{name: "escalation", part: escalation, after: after{prepareStep: first}, undo: journal.Socket},
		{name: "layers", part: layers, after: after{prepareStep: first, reportStep: scan}, undo: journal.Layers},
		// Nothing of a service's image runs until the rules are in place.
		{name: "services", part: services, after: after{prepareStep: first, readyStep: {network}}},
		// Its closing lines come last, since they name the next command.
		{
			name: "workspace", part: workspace, undo: journal.Workspace,
			// It may run the image's git before the command, so the network's rules must be in.
			after: after{prepareStep: first, readyStep: {network, layers}},
		},
	}
	err := box.journal.Update(func(r *journal.Record) {
		r.Steps = all.undoSteps()
		r.Containers = append(r.Containers, runtime.RouterName(l.id))
		for _, service := range l.serviceSpecs {
			r.Containers = append(r.Containers, runtime.ServiceName(l.id, service.Name))
		}
	})
	if err != nil {
		return nil, err
	}
	control := &control{
		life: life, box: box, ports: ports, network: network, escalation: escalation, workspace: workspace,
		health: health,
	}
	return all, listen(l, life.abort, control.serve)
}

// teardown says how each step of a journal is undone. d and tools are the caller's own: a dead keeper's may have moved.
func teardown(d dirs.Dirs, tools runtime.Tools) journal.Teardown {
	return journal.Teardown{
		RemoveContainers: tools.Remove,
		Undo: map[journal.Step]func(journal.Record) error{
			journal.Layers:    func(r journal.Record) error { return undoLayers(r, tools) },
			journal.Workspace: func(r journal.Record) error { return undoWorkspace(d, r) },
			journal.Build:     undoBuild,
			journal.Scratch:   undoScratch,
			journal.Socket:    undoSocket,
		},
	}
}
