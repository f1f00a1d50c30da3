package keeper

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"time"

	"lazaret/internal/plan"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/event"
	"lazaret/internal/state/manifest"
	"lazaret/internal/version"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/journal"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/lazaret-launch/internal/runtime"
	"lazaret/lazaret-launch/internal/setup/prepared"
)

// launch is the facts of one launch. They never change, and every part may know them.
type launch struct {
	id    string // unique to this launch
	name  string
	plan  plan.Plan
	dirs  dirs.Dirs
	tools runtime.Tools
	image image.Image

	serviceSpecs []order.Service

	purpose plan.Purpose

	// These are as in order.Order.
	commit, scratch string
	began           time.Time
	fromTask        bool

	// findStores sets these, before any part is made.
	projectKey string // "" if there is no project
	outcomeKey string // the same, but one without a project has a key too
	own        own.Store
	setup      *prepared.Sandbox
}

func (l launch) hostname() string {
	return cmp.Or(l.plan.Hostname, strings.ReplaceAll(l.name, "_", "-"))
}

func (l launch) origin() event.Origin {
	return event.Origin{Sandbox: l.name, SandboxID: l.id, Profile: l.plan.Profile, Project: l.plan.Project}
}

// audit records nothing that is about to run on the host, so a log that cannot be written stops nothing.
func (l launch) audit(e event.Event) {
	e.Origin = l.origin()
	_ = event.Append(l.dirs.AuditLog(), e)
}

func (l launch) firstRecord() journal.Record {
	return journal.Record{
		ID: l.id, Name: l.name, Profile: l.plan.Profile, Project: l.plan.Project, Branch: l.plan.Branch,
		DataRoot: l.plan.DataRoot, ProfileDir: l.plan.ProfileDir, SocketDir: l.plan.Escalation.SocketDir, Dirs: l.dirs,
		Scratch: l.scratch,
	}
}

func (l launch) firstManifest() manifest.Manifest {
	writable := append([]string{l.plan.Project, l.plan.DataRoot}, writableVolumes(l.plan)...)
	writable = slices.DeleteFunc(writable, func(path string) bool { return path == "" })
	return manifest.Manifest{
		Format: manifest.Format, Version: version.Version, ID: l.id, Name: l.name, Profile: l.plan.Profile,
		State: manifest.Starting, Project: l.plan.Project, Private: l.plan.Branch, Image: l.plan.Image,
		Started: time.Now(), Keeper: os.Getpid(), Ports: []plan.Port{}, Egress: l.plan.Egress.Mode,
		Writable: writable, Escalation: l.plan.Escalation, Activity: manifest.Working,
	}
}

// writableVolumes are the host's paths that the sandbox can write through a volume.
func writableVolumes(p plan.Plan) []string {
	var sources []string
	for _, volume := range p.Volumes {
		if volume.Source != "" && !volume.ReadOnly {
			sources = append(sources, volume.Source)
		}
	}
	return sources
}
