package main

import "time"

const (
	maxConnections  = 64  // open at once; more are closed unread
	connectionRate  = 100 // a second, after connectionBurst; more are closed unread
	connectionBurst = 500

	requestTime  = 10 * time.Second // for the handshake and the whole request
	responseTime = 30 * time.Second // for the client to take its answer

	softMemory = 128 << 20 // the collector works harder above this
	hardMemory = 768 << 20 // RLIMIT_DATA, for a broker that has been taken over

	largeOutput = 256 << 10 // after an answer of this size, memory goes back to the system
)
