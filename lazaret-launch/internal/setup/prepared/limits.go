package prepared

const (
	// A private checkout gets a copy of the set-up's smallest directories, up to these sums, since a mount point
	// cannot be deleted and many builds begin with that.
	maxCopiedEntries = 2000
	maxCopiedBytes   = 4 << 20
	// maxMounts bounds the others, since each slows a launch.
	maxMounts = 100
	// maxExcluded bounds the set-up's files that git is told to leave alone.
	maxExcluded = 1000
	// maxCoverDepth is how deep in the user's directory package.json and its like are looked for.
	maxCoverDepth = 4
)
