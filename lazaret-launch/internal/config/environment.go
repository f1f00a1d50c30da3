package config

import (
	"slices"

	"lazaret/internal/plan"
	"lazaret/policy/egress"
)

// Toolchain returns the project's own base as the section names it, or nil.
func (c *Config) Toolchain() *plan.Toolchain {
	var p plan.Plan
	c.project.addEnvironment(&p)
	return p.Toolchain
}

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

// addEnvironment names the project's files in a plan. Package environment reads them.
func (p *projectSection) addEnvironment(out *plan.Plan) {
	inputs := append([]string{}, p.setupInputs...)
	t := plan.Toolchain{Provides: p.provides, SetupInputs: inputs}
	switch p.baseKey {
	case keyImage:
		t.Image = p.base.text
	case keyDockerfile:
		t.Dockerfile, t.Context = p.base.text, "."
	case keyDevcontainer:
		t.Devcontainer = p.base.text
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
	out.Skip = slices.Clone(p.skip)
}

// Addresses returns the address rules of a profile, for a build that happens in no project.
func (c *Config) Addresses(name string) plan.Egress {
	e := plan.Egress{DefaultAllow: c.defaultAllow, DefaultDeny: c.defaultDeny}
	if p, ok := c.profiles[name]; ok {
		e.Allow, e.AllowPorts = egress.SplitAddressRules(p.allow)
	}
	return e
}
