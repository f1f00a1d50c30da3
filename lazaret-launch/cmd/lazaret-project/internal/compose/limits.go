package compose

const (
	// maxNodes and maxDepth bound what YAML's aliases can make of a small file.
	maxNodes = 200_000
	maxDepth = 64
	// maxNesting bounds a chain of include or extends, and so ends one that goes round in a circle.
	maxNesting = 16
	// maxReadings bounds how often files are included, and maxServices what they define together.
	maxReadings = 256
	maxServices = 512
)
