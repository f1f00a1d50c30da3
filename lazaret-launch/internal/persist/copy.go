package persist

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"lazaret/internal/escape"
	"lazaret/lazaret-launch/internal/persist/layertree"
)

// copyImage copies a directory of an image into the empty directory dir, which no sandbox can reach yet.
func copyImage(from layertree.Node, dir string) error {
	var errs []error
	err := from.Walk(func(n layertree.Node) {
		source := original{
			info:     n.Info,
			open:     func() (*os.File, error) { return os.Open(n.Path) },
			readlink: func() (string, error) { return os.Readlink(n.Path) },
		}
		errs = append(errs, source.copyTo(filepath.Join(dir, strings.TrimPrefix(n.Name, from.Name))))
	})
	return errors.Join(err, errors.Join(errs...), copyAccess(from.Info, dir))
}

// copySaved does the same for a directory that sandboxes can write.
func copySaved(from *os.Root, dir string) error {
	return fs.WalkDir(from.FS(), ".", func(name string, listed fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := from.Lstat(name)
		if err != nil {
			return err
		}
		if listed.IsDir() != info.IsDir() { // or the walk would write beneath the copy of a symlink
			return errors.New(escape.Text(name) + " changed while it was being copied")
		}
		if name == "." {
			return copyAccess(info, dir)
		}
		source := original{
			info:     info,
			open:     func() (*os.File, error) { return layertree.Open(from, name) },
			readlink: func() (string, error) { return from.Readlink(name) },
		}
		return source.copyTo(filepath.Join(dir, name))
	})
}

// An original is one file to copy.
type original struct {
	info     fs.FileInfo
	open     func() (*os.File, error)
	readlink func() (string, error)
}

// copyTo leaves out sockets, FIFOs and devices. It makes a directory empty.
func (o original) copyTo(path string) error {
	switch {
	case o.info.IsDir():
		return errors.Join(os.Mkdir(path, 0o700), copyAccess(o.info, path))
	case o.info.Mode().IsRegular():
		if err := o.copyContent(path); err != nil {
			return err
		}
		return errors.Join(copyAccess(o.info, path), os.Chtimes(path, o.info.ModTime(), o.info.ModTime()))
	case o.info.Mode()&fs.ModeSymlink != 0:
		target, err := o.readlink()
		if err != nil {
			return err
		}
		uid, gid := layertree.Owner(o.info)
		return errors.Join(os.Symlink(target, path), os.Lchown(path, uid, gid))
	}
	return nil
}

func (o original) copyContent(path string) error {
	source, err := o.open()
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, io.LimitReader(source, o.info.Size()))
	return errors.Join(err, target.Close())
}

// copyAccess gives path, which is no symlink, the owner and mode of info.
func copyAccess(info fs.FileInfo, path string) error {
	uid, gid := layertree.Owner(info)
	if err := os.Lchown(path, uid, gid); err != nil {
		return err
	}
	return os.Chmod(path, info.Mode())
}
