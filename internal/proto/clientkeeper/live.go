package clientkeeper

import (
	"lazaret/internal/proto/wire"
	"lazaret/internal/state/manifest"
)

// Live returns the sandboxes whose keeper answers, oldest first.
func Live(runDir string) []manifest.Manifest {
	var found []manifest.Manifest
	for _, m := range manifest.List(runDir) {
		if conn, err := wire.Dial(manifest.ControlSocket(runDir, m.ID)); err == nil {
			_ = conn.Close()
			found = append(found, m)
		}
	}
	return found
}
