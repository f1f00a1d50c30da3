package persist

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/atomicfile"
	"lazaret/lazaret-launch/internal/persist/clone"
	"lazaret/lazaret-launch/internal/persist/layertree"
)

// convertedPrefix starts the name of the empty file which says that a layer holds only marks that the kernel reads.
// The id of the image follows. It lies in the work directory, because every fuse-overlayfs empties that as it starts,
// even one that an earlier Lazaret started.
const convertedPrefix = "converted-for-"

// A conversion turns the marks that fuse-overlayfs leaves for deleted files into the kernel's.
//
// fuse-overlayfs reads both forms. Each new mark is on the disk before any old one goes, so after every single step
// the layer shows the same files to it, and another conversion can start from there.
type conversion struct {
	additions, removals []step
	fromFuse            bool // otherwise a file named .wh.NAME is the user's own
}

// A step is one change to one path of a layer.
type step struct {
	do   func(root *os.Root, name string) error
	name string
}

func (y *layer) convertedMarks() []string {
	var marks []string
	entries, _ := os.ReadDir(filepath.Join(y.work(), "work")) // no directory, no marks
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), convertedPrefix) {
			marks = append(marks, filepath.Join(y.work(), "work", entry.Name()))
		}
	}
	return marks
}

func (y *layer) convertedMark(imageID string) string {
	return filepath.Join(y.work(), "work", convertedPrefix+imageID)
}

func (y *layer) markConverted(imageID string) error {
	mark := y.convertedMark(imageID)
	if info, err := os.Lstat(filepath.Dir(mark)); err != nil || !info.IsDir() {
		return fs.ErrNotExist
	}
	// The kernel leaves the directory closed to everyone, and then the user could not delete it.
	if err := os.Chmod(filepath.Dir(mark), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(mark, os.O_WRONLY|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	for _, other := range y.convertedMarks() {
		if other != mark {
			err = errors.Join(err, os.Remove(other))
		}
	}
	return errors.Join(err, f.Close())
}

func (y *layer) unmarkConverted() (err error) {
	for _, mark := range y.convertedMarks() {
		err = errors.Join(err, os.Remove(mark))
	}
	return err
}

// convert makes an unmounted layer fit for the kernel's overlay over its image, or for a plain mount over nothing.
func (y *layer) convert(imageID string) error {
	marks := y.convertedMarks()
	if slices.Contains(marks, y.convertedMark(imageID)) {
		return nil
	}
	err := y.with(y.dir, func(root *os.Root, top string) error {
		c := conversion{fromFuse: len(marks) == 0}
		if err := c.plan(root, top, y.lower); err != nil {
			return err
		}
		return c.run(root, func() error { return atomicfile.FlushDisk(y.changes()) })
	})
	if err != nil {
		return fmt.Errorf("cannot convert %s: %w", y.changes(), err)
	}
	return y.markConverted(imageID)
}

// run calls sync whenever the steps so far must be on the disk.
func (c *conversion) run(root *os.Root, sync func() error) error {
	for _, steps := range [][]step{c.additions, c.removals} {
		for _, s := range steps {
			if err := s.do(root, s.name); err != nil {
				return err
			}
		}
		if len(steps) == 0 {
			continue
		}
		if err := sync(); err != nil {
			return err
		}
	}
	return nil
}

// plan lists the steps for the directory dir, which is at name in the layer. below is what the image has there.
func (c *conversion) plan(dir *os.Root, name string, below layertree.Node) error {
	if strings.Count(name, "/") > maxDepth {
		return errors.New("its directories are nested too deeply")
	}
	f, err := dir.Open(".")
	if err != nil {
		return err
	}
	entries, err := f.ReadDir(-1)
	byKernel := layertree.HasAttribute(f, layertree.KernelOpaque)
	byOther := layertree.HasAttribute(f, clone.OpaqueAttributes[1:]...)
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	names := map[string]bool{}
	for _, entry := range entries {
		names[entry.Name()] = true
	}
	if byKernel || byOther || c.fromFuse && names[layertree.OpaqueName] {
		if !byKernel && !below.IsEmpty() {
			c.additions = append(c.additions, step{makeOpaque, name})
		}
		below = layertree.Node{}
	}
	for _, entry := range entries {
		if err := c.planEntry(dir, path.Join(name, entry.Name()), entry, names, below); err != nil {
			return err
		}
	}
	return nil
}

// planEntry is given the names beside the entry, and what shows of the image in their directory.
func (c *conversion) planEntry(
	dir *os.Root, name string, entry fs.DirEntry, names map[string]bool, below layertree.Node,
) error {
	deleted, isMark := strings.CutPrefix(entry.Name(), layertree.WhiteoutPrefix)
	switch {
	case entry.IsDir():
		below = below.Child(entry.Name())
		if c.fromFuse && names[layertree.WhiteoutPrefix+entry.Name()] && below.Exists() {
			c.additions = append(c.additions, step{makeOpaque, name})
			below = layertree.Node{}
		}
		sub, err := dir.OpenRoot(entry.Name())
		if err != nil {
			return err
		}
		defer sub.Close()
		return c.plan(sub, name, below)
	case isMark && c.fromFuse:
		if info, err := dir.Lstat(entry.Name()); err != nil || info.Size() > 0 {
			return err // a mark is empty, so this is somebody's data
		}
		if isName(deleted) && !names[deleted] && below.Child(deleted).Exists() {
			c.additions = append(c.additions, step{whiteOut, path.Join(path.Dir(name), deleted)})
		}
		c.removals = append(c.removals, step{(*os.Root).Remove, name})
	case entry.Type()&fs.ModeCharDevice != 0:
		// The kernel lists a whiteout as a broken file in a directory that has nothing below it.
		info, err := dir.Lstat(entry.Name())
		if err == nil && layertree.IsWhiteout(info) && !below.Child(entry.Name()).Exists() {
			c.removals = append(c.removals, step{(*os.Root).Remove, name})
		}
		return err
	}
	return nil
}

func isName(name string) bool { return name != "" && name != "." && name != ".." }

func makeOpaque(root *os.Root, name string) error {
	dir, err := root.Open(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	return os.NewSyscallError("fsetxattr", unix.Fsetxattr(int(dir.Fd()), layertree.KernelOpaque, []byte("y"), 0))
}

// whiteOut needs no privilege from Linux 5.8.
func whiteOut(root *os.Root, name string) error {
	dir, err := root.Open(path.Dir(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	return os.NewSyscallError("mknodat", unix.Mknodat(int(dir.Fd()), path.Base(name), unix.S_IFCHR, 0))
}
