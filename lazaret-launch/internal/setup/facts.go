package setup

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/order/spawn"
	"lazaret/lazaret-launch/internal/setup/results"
	"lazaret/policy/subpath"
)

// baseOf identifies what a shared run of the set-up would lie on.
func baseOf(o order.Order, projectKey string) (string, error) {
	p, base := o.Plan, o.Image.ID
	if packages, err := os.Stat("/var/lib/dpkg/status"); base == "" && err == nil { // the host is the image
		base = packages.ModTime().UTC().String()
	}
	// no directory, no layers
	if saved, _ := os.ReadDir(p.ProfileDir); p.Scope != plan.ScopeSandbox || len(saved) == 0 {
		return base, nil
	}
	o.Task, o.ProjectKey = order.Edition, projectKey
	edition, err := spawn.Chore(o)
	return base + strings.Join(edition, ""), err
}

// factsOf identifies all that the result depends on, but for the project's files.
func factsOf(o order.Order) string {
	shared := sharedPlan(o.Plan, o.Dirs)
	inWorkspace := func(dir string) bool { return subpath.Within(dir, plan.Workspace) }
	facts, _ := json.Marshal(struct { // plain data
		Format           int
		Base             string
		Setup            *plan.Setup
		Env              []plan.Variable `json:",omitempty"`
		Dirs, Hide, Path []string        `json:",omitempty"`
		Volumes          []plan.Mount    `json:",omitempty"`
		Services         []order.Service `json:",omitempty"`
	}{
		results.Format, o.Setup.Base, shared.Setup, shared.Env,
		slices.DeleteFunc(shared.SandboxDirs, inWorkspace), shared.Hide, shared.Path, shared.Volumes, o.Services,
	})
	sum := sha256.Sum256(facts)
	return fmt.Sprintf("%x", sum[:16])
}
