// Package order tells a keeper what to do.
package order

import (
	"path/filepath"
	"slices"
	"time"

	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/podman"
	"lazaret/lazaret-launch/internal/setup/results"
	"lazaret/lazaret-launch/internal/trace"
)

// Order is the launcher's first message. The connection then goes on as package clientkeeper describes.
type Order struct {
	Task    Task                 `json:"task"`
	Dirs    dirs.Dirs            `json:"dirs"`
	Tools   podman.Tools         `json:"tools"`
	Plan    plan.Plan            `json:"plan"`
	Name    string               `json:"name"` // "": the first free one after the profile's
	Image   image.Image          `json:"image"`
	Command clientkeeper.Command `json:"command"`
	Purpose plan.Purpose         `json:"purpose,omitempty"`
	Clock   trace.Clock          `json:"clock"`

	// Commit is where a new private checkout starts, if not at the user's HEAD.
	Commit string `json:"commit,omitempty"`

	// Package setup sets these.
	Began time.Time    `json:"began"`
	Setup results.Wish `json:"setup"`
	// if set, all that the sandbox stores goes here, and is thrown away
	Scratch string `json:"scratch,omitempty"`

	Services []Service `json:"services"`

	FromTask bool `json:"from_task"`      // the command gives the agent a task, in the background
	Look     bool `json:"look,omitempty"` // the launch leaves its name's status and log as they are

	// ProjectKey is given for the tasks of chore.go. For a sandbox, package spawn sets it, with WorkDir.
	ProjectKey string `json:"project_key,omitempty"`
	WorkDir    string `json:"work_dir,omitempty"` // where the work of the project's sandboxes is stored

	Build *podman.BuildSpec `json:"build,omitempty"` // for the task Build
}

// Running returns the order with argv added to its command.
func (o Order) Running(argv []string) Order {
	o.Command.Argv = slices.Clone(o.Command.Argv)
	for _, word := range argv {
		o.Command.Argv = append(o.Command.Argv, []byte(word))
	}
	return o
}

// Scratches is where each Order.Scratch lies.
func Scratches(dataRoot string) string { return filepath.Join(dataRoot, ".passing") }

// Task is what an Order asks for.
type Task string

// The tasks.
const (
	Foreground Task = "foreground" // the sandbox ends if the launcher goes without detaching
	Background Task = "background"
	Inspect    Task = "inspect" // an unlisted sandbox with only the plan's volumes and files: no link, no command
	Build      Task = "build"   // an image, behind a router with the plan's egress rules
	Reap       Task = "reap"    // only clear away what dead keepers left
	Rescan     Task = "rescan"  // only try the exit scans again that could not finish
)

// Service is a service, with what its image says about running it.
type Service struct {
	plan.Service
	From image.Image `json:"from"`
}

// Program is the keeper's name.
const Program = "lazaret-keeper"
