package setup

import (
	"path/filepath"
	"slices"

	"lazaret/internal/plan"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/trust"
	"lazaret/policy/protect"
)

// basePlan lists what a set-up gets of a launch, so that whatever a plan gains is left out until it is named here.
// It has no secret but those meant for it, no variable of the host, no login, no host command or port.
func basePlan(p plan.Plan) plan.Plan {
	base := plan.Plan{
		Profile: p.Profile, Project: p.Project, Image: p.Image, Toolchain: p.Toolchain, ProjectImage: p.ProjectImage,
		Guarded: p.Guarded, Hide: p.Hide, Path: p.Path, Limits: p.Limits, Scope: p.Scope, Egress: p.Egress,
		Command: []string{"sh", "-c", p.Setup.Command}, SandboxDirs: resultDirs(p), Files: p.Files,
	}
	base.Egress = base.Egress.ForSetup()
	shown := p.Redacted().Env
	for i, variable := range p.Env {
		if variable.From == "" && shown[i].Value == variable.Value {
			base.Env = append(base.Env, variable)
		}
	}
	return base
}

// resultDirs returns the sandbox_dirs that a set-up can fill. An agent's conversations are none of its business.
func resultDirs(p plan.Plan) []string {
	isAgents := func(dir string) bool { return slices.Contains(p.AgentDirs, dir) }
	return slices.DeleteFunc(slices.Clone(p.SandboxDirs), isAgents)
}

// isHome reports whether a path inside is where logins are kept.
func isHome(dir string) bool { return protect.Within(dir, plan.Home, "/home") }

// ownPlan is for a run whose result only its own sandbox sees. It has the profile's installed tools.
func ownPlan(p plan.Plan) plan.Plan {
	job := basePlan(p)
	job.Branch, job.DataRoot, job.ProfileDir = p.Branch, p.DataRoot, p.ProfileDir
	job.Persistent = slices.DeleteFunc(slices.Clone(p.Persistent), isHome)
	job.Volumes = slices.DeleteFunc(slices.Clone(p.Volumes), func(v plan.Mount) bool { return isHome(v.Target) })
	return job
}

// sharedPlan is for a run that fills the cache. It has nothing that a sandbox could have written.
func sharedPlan(p plan.Plan, d dirs.Dirs, storage string) plan.Plan {
	job := basePlan(p)
	job.Branch, job.DataRoot, job.ProfileDir = true, storage, filepath.Join(storage, p.Profile)
	writable := trust.Writable(d.State)
	job.Volumes = slices.DeleteFunc(slices.Clone(p.Volumes), func(v plan.Mount) bool {
		holdsWritable := protect.Within(p.Project, v.Source) || protect.Within(p.DataRoot, v.Source)
		return !v.ReadOnly || isHome(v.Target) || holdsWritable || writable.Covers(v.Source)
	})
	return job
}
