package podman

// OldestRunsc is the date of the runsc that Lazaret brings, which internal/packaging/runsc pins.
const OldestRunsc = 20260224
