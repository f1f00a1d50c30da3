package devcontainer

const (
	// maxBrackets bounds the objects and arrays of one file, and with them how deep its parser goes.
	maxBrackets = 5000
	// maxPorts bounds forwardPorts.
	maxPorts = 64
	// maxComposeFiles bounds dockerComposeFile.
	maxComposeFiles = 16
)
