package main

const (
	maxThreads = 4
	// softMemory makes the collector work harder before the heap doubles past it.
	softMemory = 40 << 20
	// hardMemory ends the router, and so the sandbox's network, should a flood get past the limits of the parts.
	hardMemory = 512 << 20
)
