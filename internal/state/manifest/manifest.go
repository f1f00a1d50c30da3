// Package manifest is the record of a live sandbox in the run directory. It holds no secrets.
// The keeper writes it; the approver and the launcher's verbs read it. No sandbox can reach it.
package manifest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"lazaret/internal/atomicfile"
	"lazaret/internal/plan"
)

// Format is the version of this record.
const Format = 1

// The states of a sandbox.
const (
	Starting  = "starting"
	Running   = "running"
	Suspended = "suspended"
	Stopping  = "stopping"
)

// The activities of a live sandbox.
const (
	Working = "working"
	Waiting = "waiting" // a request is open, or the program has rung or notified
	Idle    = "idle"    // its terminal has gone quiet
)

// Manifest describes one sandbox.
type Manifest struct {
	Format     int             `json:"format"`
	Version    string          `json:"version"`
	ID         string          `json:"id"` // unique to this launch; names its directory and containers
	Name       string          `json:"name"`
	Profile    string          `json:"profile"`
	State      string          `json:"state"`
	Project    string          `json:"project"`
	Private    bool            `json:"private"` // the workspace is a private checkout
	Branch     string          `json:"branch"`  // the agent's git branch, if the project is a repository
	Image      string          `json:"image"`
	Started    time.Time       `json:"started"`
	Keeper     int             `json:"keeper_pid"`
	Ports      []plan.Port     `json:"ports"`
	Egress     string          `json:"egress"`
	Writable   []string        `json:"writable"` // host directories that the sandbox can write, or could in a past run
	Escalation plan.Escalation `json:"escalation"`

	ProjectKey string   `json:"project_key,omitempty"` // stays the same if the project is moved
	Activity   string   `json:"activity,omitempty"`
	Degraded   []string `json:"degraded,omitempty"` // the parts that are down
	Memory     int64    `json:"memory,omitempty"`   // bytes in use; 0 if unknown
	IsTrial    bool     `json:"is_trial,omitempty"` // it runs on a copy of some work, as the tests do
}

func path(runDir, id string) string { return filepath.Join(runDir, id+".json") }

// Dir is the sandbox's own directory under the run directory.
func Dir(runDir, id string) string { return filepath.Join(runDir, id) }

// ControlSocket is where the sandbox's keeper listens, from before the manifest appears.
func ControlSocket(runDir, id string) string { return filepath.Join(Dir(runDir, id), "control.sock") }

// Write publishes m by a rename into runDir, so one inotify watch there sees every sandbox.
func Write(runDir string, m Manifest) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return atomicfile.Write(path(runDir, m.ID), data, 0o600)
}

// Remove withdraws a manifest.
func Remove(runDir, id string) error { return os.RemoveAll(path(runDir, id)) }

// Read returns one manifest.
func Read(runDir, id string) (Manifest, error) {
	var m Manifest
	data, err := os.ReadFile(path(runDir, id))
	if err == nil {
		err = json.Unmarshal(data, &m)
	}
	return m, err
}

// List returns every manifest, oldest first. Its keeper may have been killed: only a connection proves it alive.
func List(runDir string) []Manifest {
	var all []Manifest
	entries, _ := os.ReadDir(runDir) // no directory, no sandboxes
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), ".json"); ok {
			if m, err := Read(runDir, id); err == nil {
				all = append(all, m)
			}
		}
	}
	slices.SortFunc(all, func(a, b Manifest) int { return a.Started.Compare(b.Started) })
	return all
}
