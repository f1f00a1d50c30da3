package guard

import (
	"maps"
	"slices"

	"lazaret/policy/protect"
)

// protectDatabases makes open databases read-only. gVisor's locks do not reach the host, so a reader inside would
// take itself for the last one, fold the log into the database and delete it.
func (p *planner) protectDatabases(v *view, names map[string]bool) {
	if len(names) == 0 {
		return
	}
	for name := range names {
		for _, ending := range append(protect.SideFiles(), "") {
			if info, err := v.dir.Lstat(name + ending); err == nil && (info.IsDir() || info.Mode().IsRegular()) {
				p.treat(v.hostPath(name+ending), readOnly)
				p.databases[v.hostPath(name+ending)] = true
			}
		}
	}
	p.note(v, "these databases are open on your machine, so they are read-only in the sandbox, "+
		"whose locks would not reach it", slices.Collect(maps.Keys(names)))
}
