package config

import (
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/subpath"
)

// chooseOwn completes what the sandbox of a plan keeps to itself.
func chooseOwn(p *plan.Plan, flags Flags) {
	p.SharedState = flags.SharedState
	if p.SharedState {
		if p.Scope == plan.ScopeSandbox {
			p.Scope = plan.ScopeProfile
		}
		p.SandboxFiles = nil
		p.SandboxDirs = slices.DeleteFunc(p.SandboxDirs, func(dir string) bool {
			return !subpath.Within(dir, plan.Workspace)
		})
	}
	// On one path, a volume outranks an own directory, and that a shared one.
	isVolume := func(dir string) bool {
		return slices.ContainsFunc(p.Volumes, func(m plan.Mount) bool { return m.Target == dir })
	}
	p.SandboxDirs = slices.DeleteFunc(p.SandboxDirs, isVolume)
	p.Persistent = slices.DeleteFunc(p.Persistent, isVolume)
	p.Persistent = slices.DeleteFunc(p.Persistent, func(dir string) bool { return slices.Contains(p.SandboxDirs, dir) })
	if slices.Contains(p.SandboxDirs, plan.OwnDir) {
		return
	}
	// Without that directory, each program goes back to its usual place.
	before := len(p.Env)
	p.Env = slices.DeleteFunc(p.Env, func(v plan.Variable) bool {
		return strings.HasPrefix(v.Value, "/") && subpath.Within(v.Value, plan.OwnDir)
	})
	if len(p.Env) < before && !p.SharedState && p.Build != nil && p.Scope != plan.ScopeSandbox {
		p.Warnings = append(p.Warnings, "profiles."+p.Profile+".sandbox_dirs replaces the built-in list, so its "+
			`sandboxes share databases and can damage them; add "..." to that array`)
	}
}

// CoverHostVenv gives an in-place sandbox a .venv of its own if the project's was made for the host. uv would
// otherwise find that one broken, and rebuild it for the sandbox.
func CoverHostVenv(p *plan.Plan) {
	if p.Branch {
		return
	}
	tree, err := hostiledir.Open(p.Project)
	if err != nil {
		return
	}
	defer tree.Release()
	for _, venv := range union([]string{".venv", filepath.Join(p.Subdir, ".venv")}) {
		target := filepath.Join(plan.Workspace, venv)
		mounted := subpath.Within(target, p.SandboxDirs...) ||
			slices.ContainsFunc(p.Volumes, func(m plan.Mount) bool { return subpath.Within(target, m.Target) })
		if !mounted && tree.IsDir(venv) &&
			onlyWorksOnHost(tree, venv, p.Image == plan.HostImage && p.Toolchain == nil) {
			p.SandboxDirs = append(p.SandboxDirs, target)
			p.Warnings = append(p.Warnings, "the project's "+escape.Text(venv)+" was made for the host, so this "+
				"sandbox has one of its own; list it in sandbox_dirs to say that you know")
		}
	}
}

func onlyWorksOnHost(tree hostiledir.Dir, venv string, hasHostUsr bool) bool {
	settings, err := tree.Read(filepath.Join(venv, "pyvenv.cfg"), maxVenvFile)
	if err != nil {
		return false
	}
	activate, _ := tree.Read(filepath.Join(venv, "bin/activate"), maxVenvFile)
	madeInside := strings.Contains(activate, filepath.Join(plan.Workspace, venv))
	return !madeInside && (!hasHostUsr || !strings.Contains(settings, "home = /usr/"))
}
