package filetree

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// Stamp is what the file system says of a file. The zero value stands for no file. Times are in nanoseconds.
type Stamp struct {
	Mode     uint32 // with the type
	Inode    uint64
	Size     int64
	Modified int64
	Changed  int64 // unlike Modified, it cannot be set
	Born     int64 // 0 where the file system does not say
}

// StatAt describes an entry of the directory dir, or with an empty name the open file itself.
// dir may be unix.AT_FDCWD.
func StatAt(dir int, name string) (Stamp, error) {
	item, err := itemAt(dir, name)
	return item.Stamp, err
}

// itemAt leaves the path to its caller.
func itemAt(dir int, name string) (Item, error) {
	var stat unix.Statx_t
	const flags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_EMPTY_PATH | unix.AT_NO_AUTOMOUNT
	err := unix.Statx(dir, name, flags, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &stat)
	if errors.Is(err, unix.EINTR) {
		return itemAt(dir, name)
	} else if err != nil {
		return Item{}, err
	}
	stamp := Stamp{
		Mode: uint32(stat.Mode), Inode: stat.Ino, Size: int64(stat.Size),
		Modified: nanoseconds(stat.Mtime), Changed: nanoseconds(stat.Ctime),
	}
	if stat.Mask&unix.STATX_BTIME != 0 {
		stamp.Born = nanoseconds(stat.Btime)
	}
	return Item{Stamp: stamp, Links: stat.Nlink, Owner: stat.Uid}, nil
}

// StatPath describes a file at a path that no sandbox can change.
func StatPath(name string) (Stamp, error) { return StatAt(unix.AT_FDCWD, name) }

func nanoseconds(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }

// Exists is false for the zero Stamp.
func (s Stamp) Exists() bool { return s.Mode != 0 }

// IsDir reports whether it is a directory.
func (s Stamp) IsDir() bool { return s.Mode&unix.S_IFMT == unix.S_IFDIR }

// IsRegular reports whether it is a regular file.
func (s Stamp) IsRegular() bool { return s.Mode&unix.S_IFMT == unix.S_IFREG }

// IsSymlink reports whether it is a symlink.
func (s Stamp) IsSymlink() bool { return s.Mode&unix.S_IFMT == unix.S_IFLNK }

// Permissions is the mode without the type.
func (s Stamp) Permissions() uint32 { return s.Mode &^ unix.S_IFMT }

// SameAfterRename reports whether both describe one file with one content, though it may have been moved.
func (s Stamp) SameAfterRename(other Stamp) bool {
	s.Changed = other.Changed
	return s == other
}

// SameFile reports whether both describe one file, whatever has been done to it. Inode numbers are reused.
func (s Stamp) SameFile(other Stamp) bool { return s.Inode == other.Inode && s.Born == other.Born }

// OlderThan reports whether the last change came so long before moment that any later one would alter the Stamp.
func (s Stamp) OlderThan(moment time.Time) bool {
	tick := 20 * time.Millisecond // the file system's clock runs behind the system's by up to one
	if s.Changed%1e9 == 0 {
		tick = 2 * time.Second
	}
	return s.Changed < moment.Add(-tick).UnixNano()
}
