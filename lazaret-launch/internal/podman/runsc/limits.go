package runsc

// Oldest is the date of the runsc that Lazaret brings, which internal/packaging/runsc pins.
const Oldest = 20260224
