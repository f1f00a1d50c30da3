package services

import "time"

const (
	// readyTimeout is how long a service may take to pass its check, on top of a compose file's start_period.
	readyTimeout = 3 * time.Minute
	// checkTimeout bounds one run of that check.
	checkTimeout = 30 * time.Second
	// A service is also waited for until it listens, which it may never do. How long depends on what is known of it.
	listenWaitAfterCheck = 3 * time.Second
	listenWaitWithPort   = 2 * time.Minute
	listenWaitOtherwise  = 20 * time.Second

	// The pause between two looks is a tenth of the wait so far, within these bounds: a check is a whole program
	// under gVisor, and would otherwise slow down the service that it waits for.
	shortestPause = 25 * time.Millisecond
	longestPause  = 2 * time.Second

	// The pause before a restart doubles within these bounds, and starts afresh after a run of steadyTime.
	firstRestartPause   = 250 * time.Millisecond
	longestRestartPause = time.Minute
	steadyTime          = 10 * time.Second
	// earlyRestarts is how often a service that has never been ready is restarted before the launch fails.
	earlyRestarts = 6

	// stopGrace is how long pre_stop gets, and then a service to save its data, unless it says otherwise.
	stopGrace = 10 * time.Second

	// lastLines of its output go with the report of a service's failure.
	lastLines = 15
	// A log is read as if by a terminal of this size.
	logRows, logColumns = 24, 500
)

// usualDataDirs are kept if neither the image nor a compose file names any volume.
var usualDataDirs = []string{"/data", "/srv", "/var/lib"}
