package config

import (
	"slices"

	"lazaret/internal/plan"
	"lazaret/policy/egress"
)

// addDocker gives a plan what docker = true stands for.
func addDocker(p *plan.Plan) {
	p.Docker = true
	p.Egress.Domains = union(p.Egress.Domains, []string{egress.Images})
	p.SandboxDirs = union(p.SandboxDirs, []string{plan.DockerKept})
	p.Skip = union(p.Skip, plan.DockerFeatures())
	defaults := []plan.Variable{
		{Name: "TESTCONTAINERS_RYUK_DISABLED", Value: "true"}, // every container ends with the sandbox
		{Name: "TESTCONTAINERS_HOST_OVERRIDE", Value: "localhost"},
	}
	p.Env = slices.Concat(defaults, p.Env)
}
