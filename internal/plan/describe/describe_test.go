package describe

import (
	"encoding/json"
	"strings"
	"testing"

	"lazaret/internal/plan"
)

func TestDescribeShowsTheProjectsEnvironment(t *testing.T) {
	reserve := int64(0)
	text := Plan(plan.Plan{
		Limits: plan.Limits{Memory: 8 << 30, CPUs: 0.5, Processes: 100, DiskReserve: &reserve},
		Toolchain: &plan.Toolchain{
			Devcontainer: "d.json", Dockerfile: "D", Images: []string{"base"}, Features: []plan.Feature{{ID: "./f"}},
			Env: []plan.Variable{{Name: "API_KEY", Value: "private"}}, Ports: []plan.Port{{Host: 3000}}, Ignored: []string{"mounts"},
		},
		Setup: &plan.Setup{Command: "npm ci\x1b", Inputs: []string{"lock"}},
		Services: []plan.Service{{
			Name: "db", Image: "postgres", Env: []plan.Variable{{Name: "PASSWORD", Value: "private"}}, Ports: []plan.Port{{Host: 5433, Inner: 5432}},
		}},
		Compose: &plan.Compose{Files: []string{"c.yml"}},
	}, nil)
	for _, want := range []string{
		"built from D, on base, as d.json says", "features: ./f", "if free: 3000", "not obeyed: mounts", `npm ci\x1b`,
		"db: postgres", "not on the host: 5433", "c.yml", "memory 8G", "cpus 0.5", "disk_reserve 0",
	} {
		if !strings.Contains(text, want) || strings.Contains(text, "private") {
			t.Errorf("want %q and no secret in\n%s", want, text)
		}
	}
}

func TestNoSecretIsPrinted(t *testing.T) {
	p := plan.Plan{
		Env:    []plan.Variable{{Name: "A", Value: "private-1", From: "B"}, {Name: "MY_APIKEY", Value: "private-2"}, {Name: "C", Value: "public\x1b"}},
		Egress: plan.Egress{Secrets: []plan.Secret{{Name: "K", Value: "private-3"}}},
		Services: []plan.Service{{
			Mounts: []plan.ServiceMount{{Text: new("private-4")}}, Owned: []plan.Owned{{Text: new("private-5")}},
			PreStop:   []plan.ServiceHook{{Env: []string{"API_TOKEN=private-7"}}},
			PostStart: []plan.ServiceHook{{Env: []string{"PGPASSWORD=private-6"}}},
		}},
	}
	asJSON, _ := json.Marshal(Redacted(p))
	for _, text := range []string{string(asJSON), Plan(p, nil)} {
		if strings.Contains(text, "private-") || strings.Contains(text, "\x1b") || !strings.Contains(text, "public") {
			t.Error(text)
		}
	}
	if p.Env[0].Value != "private-1" || p.Egress.Secrets[0].Value != "private-3" || *p.Services[0].Mounts[0].Text != "private-4" {
		t.Error("printing changed the plan")
	}
}
