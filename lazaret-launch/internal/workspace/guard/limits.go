package guard

import "time"

const (
	// maxMounts bounds the protected paths and pinned directories of the project, and of each volume.
	// Each is a mount in gVisor.
	maxMounts = 400
	// maxLinked bounds the hard links of one volume that are made read-only.
	maxLinked = 100
	// maxRead bounds a file that is hashed, and a config that is parsed.
	maxRead = 1 << 20
	// maxListed bounds each list of the exit report.
	maxListed = 12
	// maxIncludes bounds the files that are read for one repository's config.
	maxIncludes = 64
	// maxPasses bounds how often one exit scan starts again because it has moved something.
	maxPasses = 16
	// scanTime bounds the first exit scan. Each further attempt gets twice as long as the last, maxDoublings times.
	scanTime     = 30 * time.Second
	maxDoublings = 6
	// readOnlySurveyTime bounds the search of one read-only volume for git configs.
	readOnlySurveyTime = 2 * time.Second
	// keepLost is how long the record of a directory that cannot be found waits for it to turn up.
	keepLost = 30 * 24 * time.Hour
)
