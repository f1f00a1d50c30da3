package main

import (
	"slices"

	"lazaret/internal/state/manifest"
	"lazaret/internal/state/trust"
	"lazaret/policy/subpath"
)

// writable covers every live sandbox, since one can plant a program for another, and every earlier one.
func (a *approver) writable() func(path string) bool {
	var live []string
	for _, m := range manifest.List(a.dirs.Run) {
		live = append(live, m.Writable...)
	}
	earlier, known := trust.Writable(a.dirs.State), map[string]bool{}
	return func(path string) bool {
		answer, asked := known[path]
		if !asked {
			answer = earlier.Covers(path) || subpath.Within(path, live...)
			known[path] = answer
		}
		return answer
	}
}

// writableNow leaves out a project whose sandbox works in a private checkout.
func (a *approver) writableNow(path string) bool {
	return slices.ContainsFunc(manifest.List(a.dirs.Run), func(m manifest.Manifest) bool {
		if i := slices.Index(m.Writable, m.Project); m.Private && i >= 0 {
			m.Writable = slices.Delete(m.Writable, i, i+1) // once: a volume may name it too
		}
		return subpath.Within(path, m.Writable...)
	})
}
