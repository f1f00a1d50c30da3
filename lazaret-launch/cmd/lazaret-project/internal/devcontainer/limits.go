package devcontainer

const (
	// maxInlineFile bounds a file that reaches the sandbox in a variable.
	maxInlineFile = 64 << 10
	// maxBrackets bounds the objects and arrays of one file, and with them how deep its parser goes.
	maxBrackets = 5000
	// maxPorts bounds forwardPorts.
	maxPorts = 64
	// maxComposeFiles bounds dockerComposeFile.
	maxComposeFiles = 16
)
