package trust

import "path/filepath"

// Applied holds the project's file of each project's last launch that had one. Its paths are those of the projects'
// stores, which stay when a project is moved.
func Applied(stateDir string) Store { return Store{filepath.Join(stateDir, "applied")} }
