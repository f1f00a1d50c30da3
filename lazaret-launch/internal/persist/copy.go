package persist

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/lazaret-launch/internal/persist/clone"
	"lazaret/lazaret-launch/internal/persist/layertree"
)

// copyImage copies a directory of an image into the empty directory dir, which no sandbox can reach yet.
func copyImage(from layertree.Node, dir string) error {
	var errs []error
	err := from.Walk(func(n layertree.Node) {
		target := filepath.Join(dir, strings.TrimPrefix(n.Name, from.Name))
		if n.IsDir() {
			errs = append(errs, os.Mkdir(target, 0o700), copyAccess(n.Info, target))
		} else {
			errs = append(errs, clone.File(n.Path, target))
		}
	})
	return errors.Join(err, errors.Join(errs...), copyAccess(from.Info, dir))
}

// copyMounted does the same for a directory of a layer, which sandboxes may be writing.
func (y *layer) copyMounted(source, dir string) error {
	return y.through(source, func(root *os.Root, name string) error {
		from, err := root.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		defer from.Close()
		return clone.Tree(context.Background(), clone.PathOf(from), dir, clone.Copy)
	})
}

// copyAccess gives path, which is no symlink, the owner and mode of info.
func copyAccess(info fs.FileInfo, path string) error {
	uid, gid := layertree.Owner(info)
	if err := os.Lchown(path, uid, gid); err != nil {
		return err
	}
	return os.Chmod(path, info.Mode())
}
