// Package clone copies trees that a sandbox wrote. It works by descriptor and follows no symlink, so a sandbox that
// changes either side meanwhile cannot lead it anywhere else. An overlay's marks are copied like any file.
package clone

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// Mode says what becomes of a file.
type Mode int

// The modes.
const (
	Copy    Mode = iota // a new file, which shares blocks where the file system can; one that exists stays
	Replace             // the same, but in the place of any file that exists
	Link                // a second name where that is possible, and else as Copy; neither side may be in use
)

// OpaqueAttributes are the ways in which an overlay's directory hides what lies below it. The first is the kernel's.
var OpaqueAttributes = []string{"user.overlay.opaque", "trusted.overlay.opaque", "user.fuseoverlayfs.opaque"}

type cloner struct {
	ctx   context.Context
	mode  Mode
	group errgroup.Group
}

// Tree adds what is in the directory source to the directory target. Neither path may end in a symlink.
// A directory that is new or empty also gets the owner, mode and times of its original.
func Tree(ctx context.Context, source, target string, mode Mode) error {
	c := &cloner{ctx: ctx, mode: mode}
	c.group.SetLimit(runtime.GOMAXPROCS(0))
	err := c.enter(unix.AT_FDCWD, source, unix.AT_FDCWD, target)
	return errors.Join(err, c.group.Wait())
}

// PathOf returns a path for Tree that leads to an open directory, whatever has become of its name.
func PathOf(dir *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(dir.Fd())) + "/." }

// File copies a regular file or a symlink to a name that is new. No sandbox may be able to change either path.
func File(source, target string) error {
	var stat unix.Stat_t
	if err := unix.Lstat(source, &stat); err != nil {
		return &os.PathError{Op: "stat", Path: source, Err: err}
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFLNK:
		return copyLink(unix.AT_FDCWD, source, unix.AT_FDCWD, target, &stat)
	case unix.S_IFREG:
		return copyFile(unix.AT_FDCWD, source, unix.AT_FDCWD, target, stat.Size)
	}
	return nil
}

func openAt(dir int, name string, flags int, mode uint32) (*os.File, error) {
	fd, err := unix.Openat(dir, name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, mode)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: strconv.Quote(name), Err: err}
	}
	return os.NewFile(uintptr(fd), strconv.Quote(name)), nil
}

// enter copies a directory's content, in the background if a processor is free.
func (c *cloner) enter(fromParent int, fromName string, toParent int, toName string) error {
	from, err := openAt(fromParent, fromName, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	to, err := openAt(toParent, toName, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return errors.Join(err, from.Close())
	}
	work := func() error { return errors.Join(c.copyDir(from, to), from.Close(), to.Close()) }
	if c.group.TryGo(work) {
		return nil
	}
	return work()
}

func (c *cloner) copyDir(from, to *os.File) error {
	names, err := from.Readdirnames(-1)
	if err != nil {
		return err
	}
	present, _ := to.Readdirnames(1) // none, and so an error, if it is empty
	for _, name := range names {
		if err := c.ctx.Err(); err != nil {
			return err
		}
		err := c.copyEntry(int(from.Fd()), int(to.Fd()), name)
		isInTheWay := errors.Is(err, unix.EEXIST) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
		if err != nil && !isInTheWay && !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	if len(present) > 0 {
		return nil
	}
	for _, attribute := range OpaqueAttributes {
		var value [1]byte
		if n, _ := unix.Fgetxattr(int(from.Fd()), attribute, value[:]); n == 1 {
			if err := unix.Fsetxattr(int(to.Fd()), attribute, value[:], 0); err != nil && c.mode == Link {
				return os.NewSyscallError("fsetxattr", err)
			}
		}
	}
	return copyAttributes(from, to)
}

func (c *cloner) copyEntry(from, to int, name string) error {
	var stat unix.Stat_t
	if err := unix.Fstatat(from, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	kind := stat.Mode & unix.S_IFMT
	switch {
	case kind == unix.S_IFDIR:
		if err := unix.Mkdirat(to, name, 0o700); err != nil && !os.IsExist(err) {
			return err
		}
		return c.enter(from, name, to, name)
	case c.mode == Link && unix.Linkat(from, name, to, name, 0) == nil:
		return nil
	case c.mode == Replace:
		_ = unix.Unlinkat(to, name, 0) // most are new, and a directory stays
	}
	switch kind {
	case unix.S_IFLNK:
		return copyLink(from, name, to, name, &stat)
	case unix.S_IFREG:
		return copyFile(from, name, to, name, stat.Size)
	case unix.S_IFCHR: // only a whiteout can be one, and a mounted overlay takes none
		if err := unix.Mknodat(to, name, unix.S_IFCHR, 0); !errors.Is(err, unix.EPERM) {
			return err
		}
	}
	return nil // a socket or FIFO means nothing without its process
}

func copyLink(from int, source string, to int, name string, stat *unix.Stat_t) error {
	target := make([]byte, unix.PathMax)
	length, err := unix.Readlinkat(from, source, target)
	if err != nil {
		return err
	}
	if err := unix.Symlinkat(string(target[:length]), to, name); err != nil {
		return err
	}
	return errors.Join(
		unix.Fchownat(to, name, int(stat.Uid), int(stat.Gid), unix.AT_SYMLINK_NOFOLLOW),
		unix.UtimesNanoAt(to, name, []unix.Timespec{stat.Atim, stat.Mtim}, unix.AT_SYMLINK_NOFOLLOW))
}

func copyFile(fromDir int, source string, toDir int, name string, size int64) error {
	from, err := openAt(fromDir, source, unix.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := openAt(toDir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	// This is copy_file_range, which shares the blocks on a file system that has reflinks.
	_, err = io.Copy(to, io.LimitReader(from, size))
	return errors.Join(err, copyAttributes(from, to), to.Close())
}

// copyAttributes keeps times too: build tools and Python's bytecode go by them.
func copyAttributes(from, to *os.File) error {
	var stat unix.Stat_t
	if err := unix.Fstat(int(from.Fd()), &stat); err != nil {
		return err
	}
	return errors.Join(
		to.Chown(int(stat.Uid), int(stat.Gid)),
		unix.Fchmod(int(to.Fd()), stat.Mode&^unix.S_IFMT),
		unix.UtimesNano("/proc/self/fd/"+strconv.Itoa(int(to.Fd())), []unix.Timespec{stat.Atim, stat.Mtim}))
}
