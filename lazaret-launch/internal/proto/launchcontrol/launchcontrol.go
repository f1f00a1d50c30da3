// Package launchcontrol is what lazaret-launch tells the lazaret-control that it becomes.
package launchcontrol

import (
	"time"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/proto/launchreview"
)

const (
	// Program is the helper's name.
	Program = "lazaret-control"
	// Halt is the verb with which lazaret-review stops one sandbox, whose id is the operand.
	Halt = "halt"
	// StopPatience is how long a keeper that still answers gets to end its sandbox, and again to clear it away.
	StopPatience = 30 * time.Second
)

// Verb is one argument, in JSON. The verb's operands follow it.
type Verb struct {
	Name  string `json:"name"`
	Flags Flags  `json:"flags"`
	// Scene lacks what the failures below have kept the launcher from finding. Most verbs do without it.
	Scene      launchreview.Scene `json:"scene"`
	NoProject  clientkeeper.Reply `json:"no_project"`
	NoSettings clientkeeper.Reply `json:"no_settings"`
	IsApart    bool               `json:"is_apart,omitempty"` // --config was given
}

// Flags are those of all the verbs, by their names on the command line.
type Flags struct {
	All     bool           `json:"all,omitempty"`
	Here    bool           `json:"here,omitempty"`
	JSON    bool           `json:"json,omitempty"`
	Follow  bool           `json:"follow,omitempty"`
	Verify  bool           `json:"verify,omitempty"`
	Tail    int            `json:"tail,omitempty"` // -1: all
	Timeout *time.Duration `json:"timeout,omitempty"`
}
