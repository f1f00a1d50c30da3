package review

import "time"

const (
	// storeWait is how long a verb waits for another verb, or for a sandbox that is ending.
	storeWait = 30 * time.Second
	// maxListed bounds a list in a message. The list of risky paths has no bound.
	maxListed = 20
	// maxCompared bounds the bytes of one repository's files that a verb reads to compare them with a commit.
	maxCompared = 2 << 30
	// maxLine is where a line of a patch is broken, so that one without an end takes no more memory than this.
	maxLine = 1 << 20
)
