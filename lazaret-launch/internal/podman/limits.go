package podman

const (
	// OldestRunsc is the release that the workarounds for gVisor were found on. Debian 12's has no systrap platform
	// and no working job control.
	OldestRunsc = 20240729
)
