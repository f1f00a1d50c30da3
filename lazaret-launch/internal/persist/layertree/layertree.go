// Package layertree reads an overlay's layers as they lie on the disk, unmounted. It follows no symlink of theirs.
package layertree

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"lazaret/lazaret-launch/internal/persist/clone"
)

// How a layer says that something in the layers below it is gone. Which form is used depends on who wrote it.
const (
	WhiteoutPrefix = ".wh."
	OpaqueName     = ".wh..wh..opq"
	OpaqueWhiteout = ".wh..opq" // fuse-overlayfs puts this beside OpaqueName
	KernelOpaque   = "user.overlay.opaque"
)

// A Node is a file of an image, as its layers show it together. No symlink in the image is ever followed.
type Node struct {
	Name string      // inside the image
	Path string      // on the host, in the topmost layer that has it
	Info fs.FileInfo // nil if there is no such file
	Dirs []string    // for a directory: every layer's part of it, top first
}

// Exists reports whether some layer shows the file.
func (n Node) Exists() bool { return n.Info != nil }

// IsDir is false of a file that does not exist.
func (n Node) IsDir() bool { return n.Exists() && n.Info.IsDir() }

// Child returns an entry of a directory, which need not exist.
func (n Node) Child(name string) Node {
	c := Node{Name: n.Name + "/" + name}
	for _, dir := range n.Dirs {
		path := filepath.Join(dir, name)
		if info, err := os.Lstat(path); err == nil {
			if !c.Exists() && !IsWhiteout(info) {
				c.Path, c.Info = path, info
			}
			if !info.IsDir() {
				break
			}
			if c.Dirs = append(c.Dirs, path); IsOpaque(path) {
				break
			}
		}
		if _, err := os.Lstat(filepath.Join(dir, WhiteoutPrefix+name)); err == nil {
			break
		}
	}
	return c
}

// Find descends to a clean path. It stops early at a file or symlink on the way, which the result's name then shows.
func (n Node) Find(path string) Node {
	for name := range strings.SplitSeq(strings.Trim(path, "/"), "/") {
		if n = n.Child(name); n.Exists() && !n.Info.IsDir() {
			break
		}
	}
	return n
}

// Children lists a directory, sorted.
func (n Node) Children() ([]Node, error) {
	names := map[string]bool{}
	for _, dir := range n.Dirs {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			names[entry.Name()] = true
		}
	}
	var children []Node
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if c := n.Child(name); c.Exists() && !strings.HasPrefix(name, WhiteoutPrefix) {
			children = append(children, c)
		}
	}
	return children, nil
}

// Walk visits everything beneath a directory.
func (n Node) Walk(visit func(Node)) error {
	children, err := n.Children()
	for _, c := range children {
		visit(c)
		if err := c.Walk(visit); err != nil {
			return err
		}
	}
	return err
}

// Text returns the content of a regular file of a sane size, and otherwise "".
func (n Node) Text() string {
	if !n.Exists() || !n.Info.Mode().IsRegular() || n.Info.Size() > MaxText {
		return ""
	}
	data, _ := os.ReadFile(n.Path)
	return string(data)
}

// IsWhiteout recognises the device by which a layer deletes a file.
func IsWhiteout(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && info.Mode()&fs.ModeCharDevice != 0 && stat.Rdev == 0
}

// IsEmpty reports whether the image has nothing beneath n.
func (n Node) IsEmpty() bool {
	for _, dir := range n.Dirs {
		if !IsEmptyDir(dir) {
			return false
		}
	}
	return true
}

// IsEmptyDir is false of a symlink to one.
func IsEmptyDir(dir string) bool {
	f, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return false
	}
	defer f.Close()
	_, err = f.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

// IsSet is HasAttribute for a path.
func IsSet(dir string, attributes ...string) bool {
	f, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return false
	}
	defer f.Close()
	return HasAttribute(f, attributes...)
}

// IsOpaque reports whether a directory hides all that lies below it.
func IsOpaque(dir string) bool {
	if IsSet(dir, clone.OpaqueAttributes...) {
		return true
	}
	_, err := os.Lstat(filepath.Join(dir, OpaqueName))
	return err == nil
}

// HasAttribute reports whether any of attributes says yes.
func HasAttribute(dir *os.File, attributes ...string) bool {
	return slices.ContainsFunc(attributes, func(attribute string) bool {
		var value [1]byte
		n, _ := unix.Fgetxattr(int(dir.Fd()), attribute, value[:])
		return n == 1 && value[0] == 'y'
	})
}
