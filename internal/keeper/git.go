package keeper

import (
	"context"
	"os"
	"path/filepath"

	"lazaret/internal/plan"
)

// gitPart mounts the project, with its .git read-only.
type gitPart struct {
	noSteps
	k *keeper
}

func newGit(k *keeper) *gitPart { return &gitPart{k: k} }

func (*gitPart) String() string { return "workspace" }

func (g *gitPart) prepare(context.Context) error {
	gitDir := filepath.Join(g.k.plan.Project, ".git")
	if _, err := os.Lstat(gitDir); err == nil {
		if err := g.k.stage.Add(plan.Mount{Source: gitDir, Target: plan.Workspace + "/.git", ReadOnly: true}); err != nil {
			return err
		}
	}
	return g.k.stage.Add(plan.Mount{Source: g.k.plan.Project, Target: plan.Workspace})
}

// sync returns when the agent's commits so far have reached the host.
func (*gitPart) sync(context.Context) error { return nil }

func removeGit(*journal) error { return nil }
