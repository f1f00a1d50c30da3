package secrets

import "time"

const (
	maxConnections = 512 // that are decrypted
	maxRequests    = 256 // in flight, on all of them
	maxUpstreams   = 512 // connections to servers, idle and unfinished ones included
	maxStreams     = 64  // on one HTTP/2 connection
	maxHeaderBytes = 16 << 10
	maxReplyHeader = 256 << 10
	window         = 512 << 10 // what HTTP/2 buffers for a reader that has stalled
	maxIdle        = 32        // connections to servers kept for reuse

	maxRefresh       = 8 << 10 // the body of a request for new tokens
	maxRefreshHeader = 512

	handshakeTimeout = 30 * time.Second
	idleTimeout      = 90 * time.Second

	// minMasked is the shortest value that is masked in responses. Shorter ones would match by chance and spoil data.
	minMasked = 16
	// An end of at most maxShown bytes that could start a value passes once the server has been silent for pause.
	maxShown = 4
	pause    = 50 * time.Millisecond
)
