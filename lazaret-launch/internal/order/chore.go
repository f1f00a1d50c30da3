package order

import (
	"lazaret/internal/plan"
	"lazaret/internal/state/dirs"
)

// The tasks that concern what a profile has saved. Each has one reply, whose notes are the answer.
const (
	Edition Task = "edition" // a text that changes whenever what the profile puts beneath this launch may have
	Idle    Task = "idle"    // fail if a sandbox stands in the way of a reset
	Touch   Task = "touch"   // have later sandboxes see what was changed on the host
	Saved   Task = "saved"   // describe each thing that a reset would delete; one with no description is ""
	Reset   Task = "reset"
)

// OfProfile returns the order for such a task. With a key, it concerns only that project's own layers.
func OfProfile(task Task, d dirs.Dirs, p plan.Plan, projectKey string) Order {
	profile := plan.Plan{Profile: p.Profile, ProfileDir: p.ProfileDir, DataRoot: p.DataRoot}
	return Order{Task: task, Dirs: d, Plan: profile, ProjectKey: projectKey}
}
