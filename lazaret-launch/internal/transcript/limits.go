package transcript

import "time"

const (
	// A log that grows past MaxSize is cut.
	MaxSize = 8 << 20
	// maxFragment is the longest rest of a line that is left out once its start is no longer kept.
	maxFragment = 64 << 10

	// followEvery is how often a follower looks at the log.
	followEvery = 100 * time.Millisecond
	// rereads is how often a reader tries for two equal views of a log that is being written.
	rereads = 4
)
