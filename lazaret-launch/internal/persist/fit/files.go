package fit

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"

	"lazaret/lazaret-launch/internal/persist/layertree"
)

// maxCompared bounds the bytes read from one saved file to see whether it was changed.
const maxCompared = 1 << 30

// read returns a saved file, or fs.ErrNotExist unless the layer has a regular one of a sane size.
func (y *layer) read(file string) (text string, err error) {
	err = y.With(file, func(root *os.Root, name string) error {
		f, err := layertree.Open(root, name)
		if err != nil {
			return err
		}
		defer f.Close()
		if info, err := f.Stat(); err != nil || info.Size() > layertree.MaxText {
			return fs.ErrNotExist
		}
		data, err := io.ReadAll(f)
		text = string(data)
		return err
	})
	return text, err
}

// replace gives a saved file new content, all or nothing, with its owner and mode.
func (y *layer) replace(file, text string) error {
	return y.With(file, func(root *os.Root, name string) error {
		info, err := root.Lstat(name)
		if err != nil {
			return err
		}
		draft := name + ".lazaret-new"
		_ = root.RemoveAll(draft)
		f, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = f.WriteString(text)
		err = errors.Join(err, f.Chown(layertree.Owner(info)), f.Chmod(info.Mode().Perm()), f.Sync(), f.Close())
		if err == nil {
			err = root.Rename(draft, name)
		}
		if err != nil {
			_ = root.Remove(draft)
		}
		return err
	})
}

// same reports whether a saved file and the image's are equal.
func same(root *os.Root, name string, theirs layertree.Node) bool {
	if target, err := root.Readlink(name); err == nil {
		return layertree.Mark(theirs) == "-> "+target
	}
	info, err := root.Lstat(name)
	if err != nil || !theirs.Info.Mode().IsRegular() || info.Size() != theirs.Info.Size() {
		return false
	}
	f, err := os.Open(theirs.Path)
	if err != nil {
		return false
	}
	want := digest(f, sha256.New())
	f, err = layertree.Open(root, name)
	return err == nil && digest(f, sha256.New()) == want
}

// digest closes f.
func digest(f *os.File, h hash.Hash) string {
	defer f.Close()
	_, _ = io.Copy(h, io.LimitReader(f, maxCompared)) // a failed read gives a digest that matches nothing
	return fmt.Sprintf("%x", h.Sum(nil))
}
