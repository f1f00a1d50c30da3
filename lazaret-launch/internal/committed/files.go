package committed

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"
)

// ErrOutside says that a symlink leads out of the project.
var ErrOutside = errors.New("a symlink leads out of the project")

// ObjectID is what Sys returns for a file of a Tree.
type ObjectID string

// entry is a file or a folder. Its size is known only once it has been opened.
type entry struct {
	name, id    string
	mode        fs.FileMode
	size        int64
	isSubmodule bool
}

func (e entry) Name() string       { return e.name }
func (e entry) Size() int64        { return e.size }
func (e entry) Mode() fs.FileMode  { return e.mode }
func (e entry) ModTime() time.Time { return time.Time{} }
func (e entry) IsDir() bool        { return e.mode.IsDir() }
func (e entry) Sys() any           { return ObjectID(e.id) }

type file struct {
	entry
	io.Reader
}

func (f file) Stat() (fs.FileInfo, error) { return f.entry, nil }
func (f file) Close() error               { return nil }

// find follows no symlink.
func (t *Tree) find(name string) (entry, error) {
	if name == "." {
		return entry{name: name, id: t.Head, mode: fs.ModeDir | 0o755}, nil
	}
	missing := &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	if name != path.Clean(name) || path.IsAbs(name) {
		return entry{}, missing
	}
	folder, err := t.find(path.Dir(name))
	if errors.Is(err, fs.ErrNotExist) || err == nil && !folder.IsDir() {
		return entry{}, missing
	} else if err != nil {
		return entry{}, err
	}
	entries, err := t.list(folder)
	if err != nil {
		return entry{}, err
	}
	at, found := slices.BinarySearchFunc(entries, path.Base(name), func(e entry, name string) int {
		return strings.Compare(e.name, name)
	})
	if !found {
		return entry{}, missing
	}
	return entries[at], nil
}

func (t *Tree) follow(name string) (entry, error) {
	end, _, err := Follow(t, name)
	if err != nil {
		return entry{}, err
	}
	return t.find(end)
}

// Lstat describes a file, and follows no symlink on the way to it either. The size is 0.
func (t *Tree) Lstat(name string) (fs.FileInfo, error) { return t.find(name) }

// ReadLink returns the target of what Lstat has shown to be a symlink.
func (t *Tree) ReadLink(name string) (string, error) {
	link, err := t.find(name)
	if err != nil {
		return "", err
	}
	target, err := t.object(link.id)
	return string(target), err
}

// ReadDir lists a folder.
func (t *Tree) ReadDir(name string) ([]fs.DirEntry, error) {
	folder, err := t.follow(name)
	if err != nil {
		return nil, err
	}
	if !folder.IsDir() {
		return nil, &fs.PathError{Op: "list", Path: name, Err: syscall.ENOTDIR}
	}
	entries, err := t.list(folder)
	listed := make([]fs.DirEntry, len(entries))
	for i, e := range entries {
		listed[i] = fs.FileInfoToDirEntry(e)
	}
	return listed, err
}

// Open opens a file. It follows symlinks that stay within the commit.
func (t *Tree) Open(name string) (fs.File, error) {
	found, err := t.follow(name)
	if err != nil {
		return nil, err
	}
	if found.IsDir() {
		return file{found, folderContent{}}, nil
	}
	content, err := t.object(found.id)
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: name, Err: err}
	}
	if large := t.fetched(content); large != nil {
		return large, nil
	}
	found.size = int64(len(content))
	return file{found, bytes.NewReader(content)}, nil
}

type folderContent struct{}

func (folderContent) Read([]byte) (int, error) { return 0, syscall.EISDIR }

// Follow returns the path without symlinks that name stands for in files, and the symlinks on the way.
// That path need not exist.
func Follow(files fs.ReadLinkFS, name string) (end string, links []string, err error) {
	end = "."
	for rest := name; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := path.Join(end, part)
		if next == ".." {
			return "", links, &fs.PathError{Op: "read", Path: name, Err: ErrOutside}
		}
		if info, err := files.Lstat(next); err != nil || info.Mode().Type() != fs.ModeSymlink {
			end = next
			continue
		}
		links = append(links, next)
		target, err := files.ReadLink(next)
		if path.IsAbs(target) {
			err = ErrOutside
		} else if len(links) > maxLinks {
			err = syscall.ELOOP
		}
		if err != nil {
			return "", links, &fs.PathError{Op: "read", Path: name, Err: err}
		}
		rest = target + "/" + rest
	}
	return end, links, nil
}
