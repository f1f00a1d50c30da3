package setup

import (
	"slices"
	"testing"

	"lazaret/internal/plan"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/order"
)

func launchPlan() plan.Plan {
	return plan.Plan{
		Project: "/src/app", DataRoot: "/data", Scope: plan.ScopeSandbox, Persistent: []string{"/root"},
		Setup: &plan.Setup{Command: "make"}, Ports: []plan.Port{{Host: 1, Inner: 1}}, Copy: []string{".env"},
		Escalation: plan.Escalation{Enabled: true},
		Egress:     plan.Egress{Secrets: []plan.Secret{{Name: "API", Value: "made-up"}}},
		Env: []plan.Variable{
			{Name: "PLAIN", Value: "1"}, {Name: "APP_KEY", Value: "2", InProject: true},
			{Name: "MY_TOKEN", Value: "3"}, {Name: "HOSTS", Value: "4", From: "HOSTS"},
		},
		Volumes: []plan.Mount{
			{Source: "/tools", Target: "/tools", ReadOnly: true}, {Source: "/cache", Target: "/cache"},
			{Source: "/keys", Target: "/root/.ssh", ReadOnly: true}, {Source: "/src", Target: "/src", ReadOnly: true},
		},
	}
}

func TestASetupHasNoSecretAndNothingOfASandboxs(t *testing.T) {
	p, d := launchPlan(), dirs.Dirs{State: t.TempDir()}
	p.Copy = append(p.Copy, "~/.claude")
	if revealed := ownPlan(p).Copy; !slices.Equal(revealed, []string{".env"}) {
		t.Errorf("in place it sees what the agent will of the project, and nothing of the home: %q", revealed)
	}
	private := p
	private.Branch = true
	for _, job := range []plan.Plan{ownPlan(private), sharedPlan(p, d)} {
		hasMore := len(job.Egress.Secrets)+len(job.Ports)+len(job.Copy) > 0 || job.Escalation.Enabled
		if hasMore || !slices.Equal(job.Env, p.Env[:2]) {
			t.Errorf("it gets %+v", job)
		}
	}
	if shared := sharedPlan(p, d); !slices.Equal(shared.Volumes, p.Volumes[:1]) || len(shared.Persistent) == 0 {
		t.Errorf("a shared run has %v and %v", shared.Volumes, shared.Persistent)
	}
	p.Scope = plan.ScopeProfile
	if shared := sharedPlan(p, d); len(shared.Persistent) > 0 || shared.Scope != plan.ScopeSandbox {
		t.Errorf("a shared run lies on what sandboxes have written: %+v", shared)
	}
}

func TestWhatAResultDependsOn(t *testing.T) {
	facts := func(change func(*order.Order)) string {
		o := order.Order{Plan: launchPlan(), Dirs: dirs.Dirs{State: "/nonexistent"}}
		change(&o)
		return factsOf(o)
	}
	usual := facts(func(*order.Order) {})
	for name, c := range map[string]struct {
		change  func(*order.Order)
		matters bool
	}{
		"command":  {func(o *order.Order) { o.Plan.Setup.Command = "other" }, true},
		"base":     {func(o *order.Order) { o.Setup.Base = "other" }, true},
		"variable": {func(o *order.Order) { o.Plan.Env[0].Value = "other" }, true},
		"withheld": {func(o *order.Order) { o.Plan.Env[3].Value = "other" }, false},
		"mode":     {func(o *order.Order) { o.Plan.Branch = true }, false},
		"cover":    {func(o *order.Order) { o.Plan.SandboxDirs = []string{"/workspace/.venv"} }, false},
	} {
		if differs := facts(c.change) != usual; differs != c.matters {
			t.Errorf("%s: the facts differ: %v", name, differs)
		}
	}
}
