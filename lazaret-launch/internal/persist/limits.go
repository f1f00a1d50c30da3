package persist

import "time"

const (
	mountLimit = 30 * time.Second // for fuse-overlayfs to mount
	stopLimit  = 10 * time.Second // for it to end once killed

	unmountLimit = 60 * time.Second // for the kernel to let go of an overlay, which includes writing out its disk
	maxDepth     = 500              // of a layer that is converted; a deeper one stays with fuse-overlayfs

	frozenLife = 30 * 24 * time.Hour // of a frozen layer that no launch has asked for

	maxAccounts = 4 << 20 // size of a persisted /etc/passwd or /etc/group, which Podman reads
	maxToolDirs = 16      // folders of an image's home that get layers of their own
	maxNamed    = 5       // files or packages named in one notice

	lowSpace = 1 << 20 // with fewer bytes free, the disk is reported as full
)
