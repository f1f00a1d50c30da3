// Package live finds the sandboxes whose keeper answers.
package live

import (
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/workspace/identity"
)

// Named returns the one of this name in the project at root. It waits for one that is stopping to be gone.
func Named(runDir, dataRoot, root, name string) (manifest.Manifest, bool) {
	for _, m := range clientkeeper.Live(runDir) {
		if m.Name != name || !runsIn(m, dataRoot, root) {
			continue
		}
		if m.State != manifest.Stopping {
			return m, true
		}
		if conn, _, _, err := clientkeeper.Open(runDir, m.ID, clientkeeper.Request{Stop: true}); err == nil {
			_ = conn.Close()
		}
	}
	return manifest.Manifest{}, false
}

// runsIn allows for a project that has moved since the launch.
func runsIn(m manifest.Manifest, dataRoot, root string) bool {
	project, _ := identity.Find(dataRoot, root)
	project.Root = root
	return IsOf(m, project)
}

// IsOf reports whether a sandbox is a project's. The path counts only for one that has no key yet.
func IsOf(m manifest.Manifest, project identity.Project) bool {
	if m.ProjectKey != "" {
		return m.ProjectKey == project.Key
	}
	return m.Project == project.Root
}

// Find returns the sandbox that a verb names.
func Find(runDir, name string) (manifest.Manifest, error) {
	var names []string
	for _, m := range clientkeeper.Live(runDir) {
		if m.State == manifest.Stopping {
			continue
		}
		if m.Name == name {
			return m, nil
		}
		names = append(names, m.Name)
	}
	hint := "none is; start one with: lazaret-launch shell"
	if len(names) > 0 {
		hint = "running: " + strings.Join(names, ", ")
	}
	return manifest.Manifest{}, fail.New("no sandbox named "+name+" is running", hint)
}
