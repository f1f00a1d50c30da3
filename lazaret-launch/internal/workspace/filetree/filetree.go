// Package filetree looks at the files of a project that a sandbox can write. It follows no symlink, not even one that
// stays inside, and it runs nothing. Paths are relative to the top and use slashes.
package filetree

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"

	"golang.org/x/sys/unix"
)

// Tree is a handle on the top directory.
type Tree struct{ top *os.File }

// Open opens top, whose own path must be out of the sandbox's reach.
func Open(top string) (Tree, error) {
	file, err := os.OpenFile(top, unix.O_PATH|unix.O_DIRECTORY, 0)
	return Tree{file}, err
}

// Below opens a directory as a Tree of its own.
func (t Tree) Below(dir string) (Tree, error) {
	file, err := t.open(dir, unix.O_PATH|unix.O_DIRECTORY)
	return Tree{file}, err
}

// Close gives the handle up. The zero Tree allows it.
func (t Tree) Close() { _ = t.top.Close() }

// Missing reports whether err says that no such path exists, which includes one that leads through a symlink.
func Missing(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

func (t Tree) open(name string, flags int) (*os.File, error) {
	const resolve = unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS
	how := &unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: resolve}
	for {
		fd, err := unix.Openat2(int(t.top.Fd()), name, how)
		if err == nil {
			return os.NewFile(uintptr(fd), name), nil
		} else if !errors.Is(err, unix.EINTR) {
			return nil, &fs.PathError{Op: "open", Path: name, Err: err}
		}
	}
}

// InParent calls act with a descriptor of the directory that holds name, and with the last element of name.
func (t Tree) InParent(op, name string, act func(dir int, base string) error) error {
	dir, err := t.open(path.Dir(name), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	if err := act(int(dir.Fd()), path.Base(name)); err != nil {
		return &fs.PathError{Op: op, Path: name, Err: err}
	}
	return nil
}

// Stat describes name itself.
func (t Tree) Stat(name string) (stamp Stamp, err error) {
	err = t.InParent("stat", name, func(dir int, base string) error {
		stamp, err = StatAt(dir, base)
		return err
	})
	return stamp, err
}

// Readlink returns the target of a symlink.
func (t Tree) Readlink(name string) (target string, err error) {
	err = t.InParent("readlink", name, func(dir int, base string) error {
		buffer := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(dir, base, buffer)
		target = string(buffer[:max(n, 0)])
		return err
	})
	return target, err
}

// Regular opens a regular file for reading.
func (t Tree) Regular(name string) (*os.File, Stamp, error) {
	file, err := t.open(name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return nil, Stamp{}, err
	}
	stamp, err := StatAt(int(file.Fd()), "")
	if err == nil && !stamp.IsRegular() {
		err = fmt.Errorf("%s is not a regular file", name)
	}
	if err != nil {
		return nil, Stamp{}, errors.Join(err, file.Close())
	}
	return file, stamp, nil
}

// Item is one entry of a directory.
type Item struct {
	Path string
	Stamp
	Links, Owner uint32
}

// List returns the entries of a directory, in no order.
func (t Tree) List(dir string) ([]Item, error) { return t.ListAtMost(dir, -1) }

// ListAtMost is List for up to limit entries.
func (t Tree) ListAtMost(dir string, limit int) ([]Item, error) {
	file, err := t.open(dir, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	names, err := file.Readdirnames(limit)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	prefix := dir + "/"
	if dir == "." {
		prefix = ""
	}
	fd, items := int(file.Fd()), make([]Item, 0, len(names))
	for _, name := range names {
		if item, err := itemAt(fd, name); err == nil {
			item.Path = prefix + name
			items = append(items, item)
		} else if !Missing(err) {
			return nil, &fs.PathError{Op: "stat", Path: prefix + name, Err: err}
		}
	}
	return items, nil
}

// Chmod sets the permissions of a file or directory.
func (t Tree) Chmod(name string, permissions uint32) error {
	file, err := t.open(name, unix.O_PATH)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	// Before Linux 6.6, no call changes a mode by such a descriptor.
	if err := unix.Chmod("/proc/self/fd/"+strconv.Itoa(int(file.Fd())), permissions); err != nil {
		return &fs.PathError{Op: "chmod", Path: name, Err: err}
	}
	return nil
}
