package plan

// Purpose says what a sandbox runs.
type Purpose string

// The purposes.
const (
	ForAgent   Purpose = ""
	ForSetup   Purpose = "setup"   // the project's set-up, in the workspace that the agent gets next
	ForCache   Purpose = "cache"   // the same, in a checkout that is thrown away and so gets no refs
	ForTrial   Purpose = "trial"   // a command on a commit that an agent wrote, in a sandbox that is thrown away
	ForProfile Purpose = "profile" // a command that has no project, and leaves no record
)
