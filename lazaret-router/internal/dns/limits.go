package dns

import "time"

const (
	maxQuery    = 1 << 10 // bytes; the longest name and its options fit with room to spare
	plainUDP    = 512     // the largest answer for a client without EDNS
	extendedUDP = 1232    // the same with EDNS, in both directions
	maxForwards = 96      // queries from the sandbox that wait for the host's resolver
	maxLookups  = 4096    // for connections, the same
	maxStreams  = 64      // TCP connections
	streamIdle  = 10 * time.Second
	maxAddrs    = 8  // tried for one name, of each family
	ttl         = 30 // seconds, for answers of our own
)
