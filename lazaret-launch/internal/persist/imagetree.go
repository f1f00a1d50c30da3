package persist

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
	whiteoutPrefix = ".wh."
	opaqueName     = ".wh..wh..opq"
	opaqueWhiteout = ".wh..opq" // fuse-overlayfs puts this beside opaqueName
	kernelOpaque   = "user.overlay.opaque"
)

var opaqueAttributes = clone.OpaqueAttributes

// A node is a file of an image, as its layers show it together. No symlink in the image is ever followed.
type node struct {
	name string      // inside the image
	path string      // on the host, in the topmost layer that has it
	info fs.FileInfo // nil if there is no such file
	dirs []string    // for a directory: every layer's part of it, top first
}

func (n node) exists() bool { return n.info != nil }

func (n node) child(name string) node {
	c := node{name: n.name + "/" + name}
	for _, dir := range n.dirs {
		path := filepath.Join(dir, name)
		if info, err := os.Lstat(path); err == nil {
			if !c.exists() && !isWhiteout(info) {
				c.path, c.info = path, info
			}
			if !info.IsDir() {
				break
			}
			if c.dirs = append(c.dirs, path); isOpaque(path) {
				break
			}
		}
		if _, err := os.Lstat(filepath.Join(dir, whiteoutPrefix+name)); err == nil {
			break
		}
	}
	return c
}

// find descends to a clean path. It stops early at a file or symlink on the way, which the result's name then shows.
func (n node) find(path string) node {
	for name := range strings.SplitSeq(strings.Trim(path, "/"), "/") {
		if n = n.child(name); n.exists() && !n.info.IsDir() {
			break
		}
	}
	return n
}

// children lists a directory, sorted.
func (n node) children() ([]node, error) {
	names := map[string]bool{}
	for _, dir := range n.dirs {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			names[entry.Name()] = true
		}
	}
	var children []node
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if c := n.child(name); c.exists() && !strings.HasPrefix(name, whiteoutPrefix) {
			children = append(children, c)
		}
	}
	return children, nil
}

// walk visits everything beneath a directory.
func (n node) walk(visit func(node)) error {
	children, err := n.children()
	for _, c := range children {
		visit(c)
		if err := c.walk(visit); err != nil {
			return err
		}
	}
	return err
}

// text returns the content of a regular file of a sane size, and otherwise "".
func (n node) text() string {
	if !n.exists() || !n.info.Mode().IsRegular() || n.info.Size() > maxDatabase {
		return ""
	}
	data, _ := os.ReadFile(n.path)
	return string(data)
}

func isWhiteout(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && info.Mode()&fs.ModeCharDevice != 0 && stat.Rdev == 0
}

// isEmpty reports whether the image has nothing beneath n.
func (n node) isEmpty() bool {
	for _, dir := range n.dirs {
		if !isEmptyDir(dir) {
			return false
		}
	}
	return true
}

func isEmptyDir(dir string) bool {
	f, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return false
	}
	defer f.Close()
	_, err = f.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

func isSet(dir string, attributes ...string) bool {
	f, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return false
	}
	defer f.Close()
	return hasAttribute(f, attributes...)
}

func isOpaque(dir string) bool {
	if isSet(dir, opaqueAttributes...) {
		return true
	}
	_, err := os.Lstat(filepath.Join(dir, opaqueName))
	return err == nil
}
