package hostgit

const (
	// MaxPack bounds one import, in bytes as sent.
	MaxPack = 2 << 30
	// maxAllocation bounds each block of memory that git takes while it checks a pack.
	maxAllocation = "1g"
	// maxMemory bounds a git that expands trees.
	maxMemory = 2 << 30
	// maxOutput bounds an answer of git's that is held in memory. It has room for a list of four million files.
	maxOutput = 512 << 20
	// looseBelow is the number of objects under which a pack is stored as loose objects, as a fetch would.
	looseBelow = 100
	// maxMessage bounds what is kept of a process's stderr.
	maxMessage = 2 << 10
	// maxAlternates bounds the object stores of one repository.
	maxAlternates = 16
)
