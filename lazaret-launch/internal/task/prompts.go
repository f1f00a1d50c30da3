package task

import (
	"lazaret/internal/plan"
	"lazaret/internal/state/outcome"
)

// GoesOn reports whether p's agent has had a turn under the name that earlier is the record of.
func GoesOn(earlier outcome.Record, p plan.Plan) bool {
	hadTask := earlier.Task && earlier.Profile == p.Profile // an earlier release kept no turns
	return earlier.DataRoot == p.DataRoot && (hadTask || earlier.Job.HasRun(p.Profile))
}

// FollowUpQueued is what the user is told of a text that must wait.
func FollowUpQueued(name string) string {
	return name + " is still at work; the text is queued as a follow-up, and the agent gets it when its turn ends"
}
