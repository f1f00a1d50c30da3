// Package treestream carries files between the host and a sandbox, as a tar stream of regular files, directories and
// symlinks. Owners, special bits and other kinds of file do not travel. The receiver trusts nothing in the stream.
package treestream

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
)

// Writer writes a stream.
type Writer struct {
	Omit func(source string, isDir bool) bool // if set, it picks what Tree leaves out
	tar  *tar.Writer
}

// NewWriter starts a stream, which Close ends.
func NewWriter(w io.Writer) Writer { return Writer{tar: tar.NewWriter(w)} }

// Close ends the stream.
func (w Writer) Close() error { return w.tar.Close() }

func (w Writer) header(kind byte, name string, info fs.FileInfo) *tar.Header {
	return &tar.Header{
		Typeflag: kind, Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatPAX,
	}
}

// Dir adds a directory, without what is in it.
func (w Writer) Dir(name string, info fs.FileInfo) error {
	return w.tar.WriteHeader(w.header(tar.TypeDir, name, info))
}

// Symlink adds a symlink.
func (w Writer) Symlink(name, target string, info fs.FileInfo) error {
	header := w.header(tar.TypeSymlink, name, info)
	header.Linkname = target
	return w.tar.WriteHeader(header)
}

// File adds an open file, which must be a regular one.
func (w Writer) File(name string, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", file.Name())
	}
	header := w.header(tar.TypeReg, name, info)
	header.Size = info.Size()
	if err := w.tar.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(w.tar, file, info.Size())
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%s shrank while it was being copied", file.Name())
	}
	return err
}

// Tree adds what is at source in root under the name as, with all beneath it. It follows no symlink out of root.
// skipped is told of each socket, FIFO and device.
func (w Writer) Tree(root *os.Root, source, as string, skipped func(name string)) error {
	info, err := root.Lstat(source)
	switch {
	case err != nil:
		return err
	case w.Omit != nil && w.Omit(source, info.IsDir()):
		return nil
	case info.Mode().Type() == fs.ModeSymlink:
		target, err := root.Readlink(source)
		if err != nil {
			return err
		}
		return w.Symlink(as, target, info)
	case !info.IsDir() && !info.Mode().IsRegular():
		skipped(as)
		return nil
	}
	file, err := root.OpenFile(source, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if !info.IsDir() {
		return w.File(as, file)
	}
	names, err := file.Readdirnames(-1)
	if err == nil {
		err = w.Dir(as, info)
	}
	for i := 0; err == nil && i < len(names); i++ {
		err = w.Tree(root, path.Join(source, names[i]), path.Join(as, names[i]), skipped)
	}
	return err
}
