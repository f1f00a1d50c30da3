package roster

import (
	"os"
	"path/filepath"

	"lazaret/lazaret-launch/internal/persist/own"
)

// Dir holds all that is kept of a sandbox's services.
func Dir(store own.Store) string { return filepath.Join(store.Root(), "services") }

// LogPath is where a service's output is kept, beside its data and out of its reach.
func LogPath(store own.Store, service string) string {
	return filepath.Join(Dir(store), service, "log")
}

// Stored lists the services that a sandbox has had.
func Stored(store own.Store) []string {
	var names []string
	entries, _ := os.ReadDir(Dir(store)) // no directory, no services
	for _, entry := range entries {
		if HostName.MatchString(entry.Name()) { // the others hold what they share
			names = append(names, entry.Name())
		}
	}
	return names
}
