package keeperwork

import "lazaret/internal/state/dirs"

// AncestorsMode is the argument of a lazaret-work that answers one Descent for a launcher.
const AncestorsMode = "ancestors"

// Descent asks which of some commits lead to another.
type Descent struct {
	Dirs    dirs.Dirs `json:"dirs"`
	Project string    `json:"project"`
	Earlier []string  `json:"earlier"`
	Commit  string    `json:"commit"` // "" for the user's HEAD
}

// Ancestors is the answer.
type Ancestors struct {
	Error string `json:"error,omitempty"`
	Hint  string `json:"hint,omitempty"`

	Commit  string              `json:"commit"`  // "" if the project has none
	Changed map[string][]string `json:"changed"` // for each ancestor, the files that have changed since
}
