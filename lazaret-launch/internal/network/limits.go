package network

import "time"

const (
	// startTimeout covers making the image, on a loaded machine.
	startTimeout = 2 * time.Minute
	linkTimeout  = 20 * time.Second
	// sendTimeout drops a router that has stopped reading.
	sendTimeout = 10 * time.Second
	// lastWords is how long the closing lines wait for the router's last reports.
	lastWords = time.Second

	// The host's resolvers are tried in turn, each resolverRounds times, as the C library does.
	resolverTimeout = 2 * time.Second
	resolverRounds  = 2
	maxResolvers    = 3
	maxQueryBytes   = 512
	maxDatagram     = 4 << 10
	maxHosts        = 1000 // entries of /etc/hosts

	proxyTimeout = 15 * time.Second
	// maxRefreshes bounds the processes that one sandbox has waiting for new tokens.
	maxRefreshes = 16

	// maxRefusals bounds the distinct refusals that one sandbox keeps in memory and writes to the log.
	maxRefusals = 500
	// maxShown bounds those in the closing lines.
	maxShown  = 6
	maxDetail = 200
	maxRule   = 512

	maxLinkOutput = 2 << 10 // bytes of a link's messages that are kept
	keptImages    = 3       // so that two installed versions do not remove each other's
)
