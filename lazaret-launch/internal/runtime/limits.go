package runtime

import "time"

const (
	// selfRemoval is how long containers that have ended get to remove themselves.
	selfRemoval = 3 * time.Second
	// stuck is how long a podman run that is no longer wanted gets to finish.
	stuck = 15 * time.Second
	// halfDoneWait is how long a start that has been given up waits for Podman.
	halfDoneWait = 10 * time.Second
	// deathTimeout is how long a killed gVisor may take to end.
	deathTimeout = 30 * time.Second
	// buildGrace is how long Podman gets to clean up after a build that was stopped.
	buildGrace = 10 * time.Second
	// buildPoll is the pause between two looks for a build's last processes.
	buildPoll = 20 * time.Millisecond
	// runscTimeout bounds one call of runsc.
	runscTimeout = 2 * time.Minute

	// initReserve is how many threads and commands init may still start once the limit on processes is reached.
	initReserve = 32

	// mostCachedFiles bounds gVisor's cache of files, each of which pins a few kilobytes there and in the kernel.
	mostCachedFiles = 16_000

	// podmanCeiling is what Podman lowers its own hard limits on files and processes to, if they are higher.
	podmanCeiling = 1 << 20
)
