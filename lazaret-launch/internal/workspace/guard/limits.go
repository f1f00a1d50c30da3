package guard

import "time"

const (
	// maxMounts bounds the protected paths and pinned directories of the project, and of each volume.
	// Each is a mount in gVisor.
	maxMounts = 400
	// maxLinked bounds the mounts that make the hard links of one volume read-only.
	maxLinked = 100
	// maxRead bounds a config that is parsed.
	maxRead = 1 << 20
	// maxListed bounds each list of the exit report.
	maxListed = 12
	// maxIncludes bounds the files that are read for one repository's config.
	maxIncludes = 64
	// maxPasses bounds how often one exit scan starts again because it has moved something.
	maxPasses = 16
	// longestPatrolPause bounds the random time between two looks at a new repository, and settleTime is how long a
	// file must be unchanged to be disarmed then.
	// After maxFinds looks that found one place armed, the sandbox is suspended.
	longestPatrolPause = 500 * time.Millisecond
	settleTime         = 500 * time.Millisecond
	maxFinds           = 20
	// maxPatrolled bounds the new repositories of one run, and maxRemembered a config that is parsed only once.
	maxPatrolled  = 2000
	maxRemembered = 16 << 10
	// scanTime bounds the first exit scan. Each further attempt gets twice as long as the last, maxDoublings times.
	scanTime     = 30 * time.Second
	maxDoublings = 6
	// readOnlySurveyTime bounds the search of one read-only volume for git configs.
	readOnlySurveyTime = 2 * time.Second
)
