package buildcontext

const (
	// maxFiles bounds the files and folders that one build takes.
	maxFiles = 200_000
	// maxVisits bounds those that it looks at, counted once for each pattern.
	maxVisits = 5 * maxFiles
	// maxBytes bounds their size together.
	maxBytes = 2 << 30
)
