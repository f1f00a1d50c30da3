package command

const (
	// MaxLength bounds a command in bytes. A human has to be able to page through all of it.
	MaxLength = 32 << 10
	// MaxArguments bounds the arguments of a command, the program included.
	MaxArguments = 1024
)
