package guard

import (
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/protect"
)

// OpenDatabases returns the files and directories of each database that one of names belongs to, and that a process
// has open now. Replacing any of them under that process would cost it rows.
func OpenDatabases(project string, names []string) []string {
	dir, err := hostiledir.Open(project)
	if err != nil {
		return nil
	}
	defer dir.Release()
	var found []string
	for _, name := range names {
		if database := openDatabase(dir, name); database != "" {
			for _, ending := range append(protect.SideFiles(), "") {
				found = append(found, database+ending)
			}
		}
	}
	return found
}
