// Package launchbuild is what passes between the launcher and lazaret-build. Both are the user's own processes.
//
// One Job gets one Result. A hang-up calls the job off.
package launchbuild

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"fmt"

	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/helper/child"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/podman"
)

const (
	// Program is the helper's name.
	Program = "lazaret-build"
	// MaxFrame bounds both messages.
	MaxFrame = 64 << 20
)

// Goal says what a Job makes.
type Goal string

// The goals.
const (
	Containerfile Goal = "containerfile" // only the text that an agent's image is built from
	Agent         Goal = "agent"         // the profile's own image
	Project       Goal = "project"       // the project's image or a service's, unless it is up to date
	Docker        Goal = "docker"        // Base with a Docker engine, unless it has one
)

// Job is one image to make for a plan.
type Job struct {
	Goal  Goal         `json:"goal"`
	Dirs  dirs.Dirs    `json:"dirs"`
	Tools podman.Tools `json:"tools"`
	Plan  plan.Plan    `json:"plan"`
	// Toolchain is the plan's, as gob, because JSON leaves out the fields that no keeper may get. Run sets it.
	Toolchain []byte `json:"toolchain,omitempty"`

	Service     string `json:"service,omitempty"` // whose image the toolchain describes
	Fresh       bool   `json:"fresh,omitempty"`   // use no cached layer
	Update      bool   `json:"update,omitempty"`  // build in any case, and look for newer base images
	OpenNetwork bool   `json:"open_network,omitempty"`

	Base image.Image `json:"base,omitzero"`
}

// Result has the fields that belong to the Job's goal.
type Result struct {
	Outcome       clientkeeper.Reply `json:"outcome"`
	Refused       []string           `json:"refused,omitempty"` // the router's closing lines, if a build failed
	Image         image.Image        `json:"image,omitzero"`
	Containerfile string             `json:"containerfile,omitempty"`
}

// Run has Program do the job. When ctx ends, it still waits until that has cleared up.
func (job Job) Run(ctx context.Context) (result Result, err error) {
	if job.Plan.Toolchain != nil {
		var whole bytes.Buffer
		if err := gob.NewEncoder(&whole).Encode(job.Plan.Toolchain); err != nil {
			return result, err
		}
		job.Toolchain, job.Plan.Toolchain = whole.Bytes(), nil
	}
	cmd, err := child.Command(job.Dirs, Program)
	if err != nil {
		return result, err
	}
	builder, err := child.Start[Result, Job](cmd, MaxFrame)
	if err != nil {
		return result, err
	}
	defer context.AfterFunc(ctx, func() { _ = builder.CloseWrite() })()
	if err = builder.Send(job); err == nil {
		result, err = builder.Recv()
	}
	if err != nil {
		return result, cmp.Or(builder.End(), fmt.Errorf("%s did not answer: %w", Program, err))
	}
	_ = builder.Close() // it has nothing left to do but exit
	return result, result.Outcome.Err()
}

// WholePlan is the plan as Run was given it.
func (job Job) WholePlan() (p plan.Plan, err error) {
	p = job.Plan
	if job.Toolchain != nil {
		err = gob.NewDecoder(bytes.NewReader(job.Toolchain)).Decode(&p.Toolchain)
	}
	return p, err
}
