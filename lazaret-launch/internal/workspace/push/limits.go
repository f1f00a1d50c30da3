package push

import "time"

// planTime bounds the work on one plan, which a sandbox can ask for.
const planTime = 3 * time.Minute

// These keep a prompt short enough to be read. It says how much is left out.
const (
	// maxBodyLines bounds the body of a pull request, all of which the user is shown.
	maxBodyLines = 60
	maxCommits   = 20
	maxFiles     = 20
	maxRisks     = 30
	maxLine      = 100
	statWidth    = 64
)

// maxEdge bounds the commits that are weighed as the base of a new branch.
const maxEdge = 100
