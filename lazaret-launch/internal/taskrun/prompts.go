package taskrun

import (
	"fmt"
	"strings"

	"lazaret/internal/state/outcome/verdicts"
	"lazaret/lazaret-launch/internal/task"
)

// retryText is the follow-up that tells an agent of failing tests.
func retryText(v verdicts.Verdict) string {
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

// resumeText is the follow-up once a usage limit has lifted. It repeats the text, which the agent may not have stored.
func resumeText(text string) string {
	const resume = "A usage limit interrupted you, and has now lifted. Go on from where you stopped."
	const most = task.MaxText / 2
	if len(text) > most {
		return resume
	}
	return resume + " You were last asked:\n\n" + text
}
