package podman

import "time"

const (
	// OldestRunsc is the release that the workarounds for gVisor were found on. Debian 12's has no systrap platform
	// and no working job control.
	OldestRunsc = 20240729

	// runscTimeout bounds one question to runsc.
	runscTimeout = 2 * time.Minute
)
