package doctor

import "time"

const (
	// neededIDs covers the ids that images use, and the router's.
	neededIDs = 65536

	checkLimit = time.Minute
	trialLimit = 3 * time.Minute
)

var (
	oldestPodman = release{4, 3}
	oldestKernel = release{5, 12} // mount_setattr, which makes a whole tree read-only
)
