package persist

import (
	"io/fs"
	"os"

	"lazaret/lazaret-launch/internal/persist/layertree"
)

// through is like with, but goes through the layer's mount, where the image's files show too.
func (y *layer) through(file string, f func(root *os.Root, name string) error) error {
	if !y.mounted() {
		return fs.ErrNotExist
	}
	return layertree.Upper{Dir: y.dir, Path: y.merged()}.With(file, f)
}

func (y *layer) saved() layertree.Upper { return layertree.Upper{Dir: y.dir, Path: y.changes()} }

// with is Upper.With, for a layer that may be nil.
func (y *layer) with(file string, f func(root *os.Root, name string) error) error {
	if y == nil {
		return fs.ErrNotExist
	}
	return y.saved().With(file, f)
}
