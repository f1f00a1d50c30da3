package config

import (
	"slices"
	"strings"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/config/project"
	"lazaret/policy/subpath"
)

// nowhere stands for the project while a plan without one is made. Nothing can lie in it.
const nowhere = "/dev/null/project"

// PlanAlone is Plan for a sandbox that has no project, and so no host commands or published ports either.
func (c *Config) PlanAlone(h Host, name string) (plan.Plan, error) {
	c = c.Clone()
	c.project, h.Project = projectSection{}, project.Project{Root: nowhere}
	inWorkspace := func(target string) bool { return subpath.Within(target, plan.Workspace) }
	if shared, known := c.profiles[name]; known {
		p := shared.clone()
		c.profiles[name] = p
		p.volumes = slices.DeleteFunc(slices.Clone(p.volumes), func(v volume) bool {
			return strings.Contains(v.host.text+v.container.text, "{workspace_dir}") || inWorkspace(v.container.text)
		})
	}
	p, err := c.Plan(h, name)
	p.Project, p.Branch, p.Ports, p.Escalation.Enabled = "", false, nil, false
	p.SandboxDirs = slices.DeleteFunc(p.SandboxDirs, inWorkspace)
	return p, err
}
