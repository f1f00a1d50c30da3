package keeper

import "time"

const (
	// approverWait bounds how long a launch waits for a running approver to dial in.
	approverWait = 5 * time.Second

	// askMachineTimeout bounds the question whether the machine is shutting down.
	askMachineTimeout = 2 * time.Second
	// lastWords is how long before an end that came from outside the parts' complaints count as its effects.
	lastWords = 3 * time.Second
	// fullBelow is the room, in bytes, with which a disk counts as full.
	fullBelow = 256 << 10

	// A task is busy if, over at least busyWindow, it has used more than one part in busyShare of a processor,
	// or has received more than busyTraffic bytes, which a link's own chatter does not reach.
	busyWindow  = 3 * time.Second
	busyShare   = 100
	busyTraffic = 512

	// maxSuffix ends the names that are tried after a profile's own.
	maxSuffix = 999
)
