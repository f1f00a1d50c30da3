package results

const (
	// keptResults is how many results a project's cache holds, besides those that a sandbox has. The one used longest
	// ago goes first.
	keptResults = 3
	// maxInputs and maxInputBytes bound what setup_inputs may cover, since each launch reads it.
	maxInputs     = 10_000
	maxInputBytes = 1 << 30
	// MaxListed bounds one directory of the workspace.
	MaxListed = 200_000
)
