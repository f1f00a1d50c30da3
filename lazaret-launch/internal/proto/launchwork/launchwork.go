// Package launchwork is the one question that a launcher puts to lazaret-work.
package launchwork

import "lazaret/internal/state/dirs"

const (
	// Program is the helper's name.
	Program = "lazaret-work"
	// AncestorsMode is the argument with which it answers one Descent.
	AncestorsMode = "ancestors"
	// MaxFrame bounds both messages.
	MaxFrame = 32 << 20
)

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

	Commit string     `json:"commit"` // "" if the project has none
	Found  []Ancestor `json:"found"`
}

// Ancestor is one of the Earlier commits that leads to Commit.
type Ancestor struct {
	Commit  string   `json:"commit"`
	Changed []string `json:"changed"` // the files that have changed since
}
