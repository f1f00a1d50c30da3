// Package keeperfit is what passes between a keeper and lazaret-fit: one Job, and its Answer.
package keeperfit

import "lazaret/lazaret-launch/internal/persist/layertree"

const (
	// Program is the helper's name.
	Program = "lazaret-fit"
	// MaxJob allows for two snapshots of each layer.
	MaxJob = 1 << 30
	// MaxAnswer bounds the hostile end's message.
	MaxAnswer = 16 << 20
)

// Job is the keeper's only message.
type Job struct {
	Below     []string `json:"below"` // the roots of all that lies beneath, top first
	Layers    []Layer  `json:"layers"`
	Transient []string `json:"transient"` // files that belong to one run, and so hide nothing
}

// Layer is one to fit.
type Layer struct {
	Upper     layertree.Upper `json:"upper"`
	Snapshots []byte          `json:"snapshots"` // the earlier and the present one, in JSON
}

// Answer is hostile.
type Answer struct {
	Error  string     `json:"error,omitempty"`
	Unmet  []string   `json:"unmet"`  // what installed packages need and lack
	Hidden [][]string `json:"hidden"` // for each layer, its files that hide a newer one
}
