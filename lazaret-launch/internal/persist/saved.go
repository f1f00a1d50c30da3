package persist

import (
	"io/fs"
	"os"
	"path"

	"lazaret/lazaret-launch/internal/persist/layertree"
	"lazaret/policy/subpath"
)

// through is like with, but goes through the layer's mount, where the image's files show too.
func (y *layer) through(file string, f func(root *os.Root, name string) error) error {
	if y == nil {
		return fs.ErrNotExist
	}
	name, ok := subpath.Relative(path.Clean(file), y.dir)
	if !ok || !y.mounted() {
		return fs.ErrNotExist
	}
	root, err := os.OpenRoot(y.merged())
	if err != nil {
		return err
	}
	defer root.Close()
	return f(root, name)
}

func (y *layer) saved() layertree.Upper { return layertree.Upper{Dir: y.dir, Path: y.changes()} }

// with is Upper.With, for a layer that may be nil.
func (y *layer) with(file string, f func(root *os.Root, name string) error) error {
	if y == nil {
		return fs.ErrNotExist
	}
	return y.saved().With(file, f)
}
