package plan

import "strings"

// InWorkspace returns those of some paths inside a sandbox that lie in the workspace, relative to it.
func InWorkspace(targets []string) []string {
	var names []string
	for _, target := range targets {
		if name, ok := strings.CutPrefix(target, Workspace+"/"); ok {
			names = append(names, name)
		}
	}
	return names
}

// Targets lists where some mounts lie inside.
func Targets(mounts []Mount) []string {
	var targets []string
	for _, m := range mounts {
		targets = append(targets, m.Target)
	}
	return targets
}
