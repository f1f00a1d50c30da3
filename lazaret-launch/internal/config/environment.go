package config

import (
	"maps"
	"slices"

	"lazaret/internal/plan"
	"lazaret/policy/egress"
)

// HasToolchain reports whether the project names a base image of its own.
func (c *Config) HasToolchain() bool { return c.project.baseKey != "" }

// ProjectPlan is the part of every plan that [project] decides, with what a profile adds to it. profile may be "".
func (c *Config) ProjectPlan(h Host, profile string) plan.Plan {
	p := newProfile()
	if named, ok := c.profiles[profile]; ok {
		p = named
	}
	p = p.with(c.project.additions)
	e := expander{home: h.Dirs.Home, profileName: profile, workspace: h.Project.Root}
	out := plan.Plan{
		Project: h.Project.Root, Env: variables(p.env, h, e), Hide: p.hide, Reveal: p.reveal, Copy: p.copy,
		Egress: plan.Egress{HostPorts: p.hostPorts},
	}
	c.project.addTo(&out, h, e)
	if p.docker {
		addDocker(&out)
	}
	return out
}

// addTo puts into a plan what only [project] can set. It names the project's files, and package environment reads them.
func (p *projectSection) addTo(out *plan.Plan, h Host, e expander) {
	inputs := append([]string{}, p.setupInputs...)
	t := plan.Toolchain{Provides: p.provides, SetupInputs: inputs}
	switch p.baseKey {
	case keyImage:
		t.Image = p.base
	case keyDockerfile:
		t.Dockerfile, t.Context = p.base, "."
	case keyDevcontainer:
		t.Devcontainer = p.base
	}
	if p.baseKey != "" {
		out.Toolchain = &t
	}
	if p.setup != "" {
		out.Setup = &plan.Setup{Command: p.setup, Inputs: inputs}
	}
	if len(p.compose) > 0 {
		out.Compose = &plan.Compose{Files: p.compose}
	}
	out.Skip, out.Test = slices.Clone(p.skip), p.test
	for _, name := range slices.Sorted(maps.Keys(p.services)) {
		s := p.services[name]
		out.Services = append(out.Services, plan.Service{
			Name: name, Image: s.image, Command: s.command, Env: variables(s.env, h, e), Ready: s.ready,
		})
	}
}

// Addresses returns the address rules of a profile, for a build that happens in no project.
func (c *Config) Addresses(name string) plan.Egress {
	e := plan.Egress{DefaultAllow: c.defaultAllow, DefaultDeny: c.defaultDeny}
	if p, ok := c.profiles[name]; ok {
		e.Allow, e.AllowPorts = egress.SplitAddressRules(p.allow)
	}
	return e
}
