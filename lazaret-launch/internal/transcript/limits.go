package transcript

import "time"

const (
	// A log that grows past maxLog is cut to its last keptLog bytes.
	maxLog  = 8 << 20
	keptLog = 4 << 20
	// maxLine is where a line is cut, so that what is kept of a log can hold it. Its last row follows the cut.
	maxLine = 3 << 20
	// maxFragment is the longest rest of a line that is left out once its start is no longer kept.
	maxFragment = 64 << 10

	// A larger terminal is followed as if it had this size.
	maxRows    = 500
	maxColumns = 1000
	// maxCell bounds one character with its combining marks, in bytes.
	maxCell = 32

	// followEvery is how often a follower looks at the log.
	followEvery = 100 * time.Millisecond
	// rereads is how often a reader tries for two equal views of a log that is being written.
	rereads = 4
)
