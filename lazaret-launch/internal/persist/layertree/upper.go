package layertree

import (
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"lazaret/policy/subpath"
)

// Upper is the changes that a layer has saved, which are hostile.
type Upper struct {
	Dir  string `json:"dir"`  // inside the sandbox
	Path string `json:"path"` // on the host
}

// With gives f the layer's saved files, and the name among them of a path inside the sandbox.
func (u Upper) With(file string, f func(root *os.Root, name string) error) error {
	name, ok := subpath.Relative(path.Clean(file), u.Dir)
	if !ok {
		return fs.ErrNotExist
	}
	if info, err := os.Lstat(u.Path); err != nil || !info.IsDir() {
		return fs.ErrNotExist
	}
	root, err := os.OpenRoot(u.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	return f(root, name)
}

// Open opens a saved file if it is a regular one. A FIFO would block, and a symlink is not what was asked for.
func Open(root *os.Root, name string) (*os.File, error) {
	if info, err := root.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return nil, fs.ErrNotExist
	}
	return root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
}

// Owner returns the ids of a file.
func Owner(info fs.FileInfo) (uid, gid int) {
	stat, _ := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}

// Overlap visits the saved files that the image has too, and their whiteouts. It enters only the directories that
// both have, so a sandbox cannot make it deep.
func (u Upper) Overlap(image Snapshot, visit func(root *os.Root, name, file string, info fs.FileInfo) error) error {
	return u.With(u.Dir, func(root *os.Root, top string) error {
		var descend func(dir string) error
		descend = func(dir string) error {
			entries, err := fs.ReadDir(root.FS(), dir)
			for _, entry := range entries {
				name := path.Join(dir, entry.Name())
				file := path.Join(u.Dir, dir, strings.TrimPrefix(entry.Name(), WhiteoutPrefix))
				theirs, both := image.Files[file]
				if err != nil || !both {
					continue
				}
				var info fs.FileInfo
				if info, err = root.Lstat(name); err == nil {
					err = visit(root, name, file, info)
				}
				if err == nil && info.IsDir() && theirs == DirectoryMark && !HidesBelow(name, info) {
					err = descend(name)
				}
			}
			return err
		}
		return descend(top)
	})
}

// HidesBelow recognises a whiteout of either form.
func HidesBelow(name string, info fs.FileInfo) bool {
	return IsWhiteout(info) || strings.HasPrefix(path.Base(name), WhiteoutPrefix)
}
