package guard

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/lazaret-launch/internal/workspace/guard/ledger"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
)

// overflowID is how the kernel shows an owner that has no number in this user namespace. No sandbox can produce one.
const overflowID = 65534

func ownerOf(top string) (ledger.Owner, error) {
	var stat unix.Stat_t
	if err := unix.Lstat(top, &stat); err != nil {
		return ledger.Owner{}, &os.PathError{Op: "stat", Path: top, Err: err}
	}
	return ledger.Owner{UID: stat.Uid, GID: stat.Gid}, nil
}

// reclaim gives a file to its rightful owner, and says whether it had another.
func reclaim(o ledger.Owner, d directory, name string, stat *unix.Stat_t) bool {
	if o.Owns(stat) && (stat.Gid == o.GID || int(stat.Gid) == os.Getegid()) {
		return false
	}
	gid := int(o.GID)
	if gid == overflowID {
		gid = os.Getegid()
	}
	// The kernel refuses for a file of someone outside the user's id range, and that file is not the sandbox's.
	return unix.Fchownat(d.FD, name, int(o.UID), gid, unix.AT_SYMLINK_NOFOLLOW) == nil
}

// Reclaim gives everything under a private directory to that directory's owner, and opens each directory to them.
func Reclaim(top string) {
	user, err := ownerOf(top)
	if err != nil {
		return
	}
	dir, err := hostiledir.Open(top)
	if err != nil {
		return
	}
	defer dir.Release()
	walk(dir, time.Time{}, func(d directory) (below []string) {
		var stat unix.Stat_t
		if unix.Fstat(d.FD, &stat) == nil && stat.Mode&0o500 != 0o500 {
			_ = unix.Fchmod(d.FD, stat.Mode|0o700)
		}
		for _, entry := range d.Entries {
			if unix.Fstatat(d.FD, entry.Name(), &stat, unix.AT_SYMLINK_NOFOLLOW) == nil {
				reclaim(user, d, entry.Name(), &stat)
			}
			if entry.IsDir() {
				below = append(below, entry.Name())
			}
		}
		return below
	})
}
