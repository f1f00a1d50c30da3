package registry

import "time"

const (
	// maxManifest bounds a registry's description of a feature.
	maxManifest = 1 << 20
	// maxArchive bounds a feature, both as it is fetched and unpacked.
	maxArchive = 100 << 20
	// maxEntries bounds its files.
	maxEntries = 10_000
	// lineBytes of a description go on one line, since a build's longer lines are cut.
	lineBytes = 3 << 10
	// fetchTimeout bounds all the requests for one feature.
	fetchTimeout = 5 * time.Minute
)
