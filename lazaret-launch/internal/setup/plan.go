package setup

import (
	"slices"
	"strings"

	"lazaret/internal/plan"
	"lazaret/internal/plan/describe"
	"lazaret/internal/plan/installing"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/trust"
	"lazaret/policy/subpath"
)

// basePlan lists what a set-up gets of a launch, so that whatever a plan gains is left out until it is named here.
// It has no secret but those meant for it, no variable of the host, no login, no host command or port.
func basePlan(p plan.Plan) plan.Plan {
	base := plan.Plan{
		Profile: p.Profile, Project: p.Project, Image: p.Image, Toolchain: p.Toolchain, ProjectImage: p.ProjectImage,
		Guarded: p.Guarded, Hide: p.Hide, Path: p.Path, Limits: p.Limits, Scope: p.Scope, Egress: p.Egress,
		Reveal: p.Reveal, DataRoot: p.DataRoot, ProfileDir: p.ProfileDir, Setup: p.Setup, Services: p.Services,
		Persistent: p.Persistent, SandboxDirs: slices.Clone(p.SandboxDirs), Files: p.Files, Docker: p.Docker,
	}
	base.Egress = installing.Egress(base.Egress)
	shown := describe.Redacted(p).Env
	for i, variable := range p.Env {
		if variable.InProject || variable.From == "" && shown[i].Value == variable.Value {
			base.Env = append(base.Env, variable)
		}
	}
	return base
}

// isHome reports whether a path inside is where logins are kept.
func isHome(dir string) bool { return subpath.Within(dir, plan.Home, "/home") }

// ownPlan is for a run whose result only its own sandbox sees. It has that sandbox's layers.
func ownPlan(p plan.Plan) plan.Plan {
	job := basePlan(p)
	job.Branch, job.SharedState = p.Branch, p.SharedState
	if !p.Branch { // there it copies nothing, but it reveals, and the agent's undo relies on this run's save
		job.Copy = slices.DeleteFunc(slices.Clone(p.Copy), func(name string) bool {
			return strings.HasPrefix(name, "~/")
		})
	}
	job.Volumes = slices.DeleteFunc(slices.Clone(p.Volumes), func(v plan.Mount) bool { return isHome(v.Target) })
	return job
}

// sharedPlan is for a run that fills the cache. It has nothing that a sandbox could have written.
func sharedPlan(p plan.Plan, d dirs.Dirs) plan.Plan {
	job := basePlan(p)
	job.Branch, job.Scope = true, plan.ScopeSandbox
	if p.Scope != plan.ScopeSandbox {
		job.Persistent = nil
	}
	writable := trust.Writable(d.State)
	job.Volumes = slices.DeleteFunc(slices.Clone(p.Volumes), func(v plan.Mount) bool {
		holdsWritable := subpath.Within(p.Project, v.Source) || subpath.Within(p.DataRoot, v.Source)
		return !v.ReadOnly || isHome(v.Target) || holdsWritable || writable.Covers(v.Source)
	})
	return job
}
