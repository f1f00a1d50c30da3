package undo

import "time"

// Bounds limits what one save copies. What git can bring back does not count.
type Bounds struct {
	File, Total int64 // bytes
	Files       int

	// An ignored directory is saved whole if it is within these, and else not at all.
	IgnoredBytes   int64
	IgnoredEntries int
}

// DefaultBounds is what every launch uses.
func DefaultBounds() Bounds {
	return Bounds{File: 100 << 20, Total: 1 << 30, Files: 50_000, IgnoredBytes: 16 << 20, IgnoredEntries: 1000}
}

const (
	// maxSaves is how many saves of one name are kept, and maxAge for how long. Its last launch's is always kept.
	maxSaves = 10
	maxAge   = 30 * 24 * time.Hour
	// maxEntries bounds the files and directories of a project, outside ignored directories.
	maxEntries = 5_000_000
	// maxRules bounds one file of ignore rules.
	maxRules = 1 << 20
	// maxNamed bounds the files that one message names.
	maxNamed = 10
	// maxPerDir is how many unsaved files of one directory are each made read-only before a view takes its place, and
	// maxShields how many paths are shielded before their parents are. Each is a mount.
	maxPerDir  = 8
	maxShields = 100
	// maxFlushed is how many new copies are flushed one by one. For more, the whole disk is.
	maxFlushed = 64
	// bornSlack is how far the clock of a file system may run behind.
	bornSlack = 20 * time.Millisecond
	// storeWait is how long a launch or an undo waits for another in the same project.
	storeWait = time.Minute
)
