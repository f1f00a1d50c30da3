package browser

const (
	// MaxLength bounds a URL in bytes.
	MaxLength = 8 << 10

	maxNesting = 3    // URLs within the parameters of URLs
	minPort    = 1024 // a sandbox never gets a privileged port of the host
)
