package task

import (
	"fmt"
	"strings"

	"lazaret/internal/plan"
	"lazaret/internal/state/outcome"
)

// Retry is the follow-up that tells an agent of failing tests.
func Retry(v outcome.Verdict) string {
	var text strings.Builder
	fmt.Fprintf(&text, "The project's tests fail on your commits, with status %d. They ran in a fresh sandbox, "+
		"without your uncommitted files or anything that you installed by hand.\n\n", v.Status)
	if v.Commit != v.Tip && v.Branch != "" {
		fmt.Fprintf(&text, "They ran on the merge of your branch and %s, which has moved on. Merge it first.\n\n",
			v.Branch)
	}
	if v.FailedBefore {
		text.WriteString("They also fail without your change. Leave alone what is no part of your task, and say so.\n\n")
	}
	fmt.Fprintf(&text, "The command: %s\n\nThe end of its output:\n%s\n\n", v.Command, v.Output)
	text.WriteString("Mend the cause, and commit. Do not weaken, skip or delete tests to make them pass.")
	return text.String()
}

// Resume is the follow-up once a usage limit has lifted. It repeats the text, which the agent may not have stored.
func Resume(text string) string {
	const resume = "A usage limit interrupted you, and has now lifted. Go on from where you stopped."
	const most = MaxText / 2
	if len(text) > most {
		return resume
	}
	return resume + " You were last asked:\n\n" + text
}

// GoesOn reports whether p's agent has had a turn under the name that earlier is the record of.
func GoesOn(earlier outcome.Record, p plan.Plan) bool {
	hadTask := earlier.Task && earlier.Profile == p.Profile // an earlier release kept no turns
	return earlier.DataRoot == p.DataRoot && (hadTask || earlier.Job.HasRun(p.Profile))
}

// FollowUpQueued is what the user is told of a text that must wait.
func FollowUpQueued(name string) string {
	return name + " is still at work; the text is queued as a follow-up, and the agent gets it when its turn ends"
}
