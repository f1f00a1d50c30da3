package persist

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/atomicfile"
	"lazaret/internal/escape"
	"lazaret/lazaret-launch/internal/persist/clone"
	"lazaret/lazaret-launch/internal/persist/layertree"
)

const hiddenSuffix = "_hidden.txt"

// A move carries an unmounted layer from the image that it was last used with to another.
type move struct {
	*layer
	before, after layertree.Snapshot
}

// update fits the layers to the image, and returns what the user should know of it.
// Every step can be repeated and the records change last, so after a crash or a full disk the next launch finishes it.
func update(merger Merger, layers []*layer, root layertree.Node, imageID string) (notes []string, err error) {
	var moves []move
	for _, y := range layers {
		if y.imageID() == imageID {
			continue
		}
		after, err := y.takeSnapshot()
		if err != nil {
			return nil, fmt.Errorf("cannot read %s in the image: %w", y.dir, err)
		}
		m := move{y, y.lastSnapshot(), after}
		if err := m.uncover(); err != nil {
			return nil, fmt.Errorf("cannot fit %s to the new image: %w", y.changes(), err)
		}
		moves = append(moves, m)
	}
	answer, err := merge(merger, moves, root)
	if err != nil {
		return nil, err
	}
	if len(answer.Unmet) > 0 {
		notes = append(notes, "the new image lacks what some of the installed packages depend on: "+some(answer.Unmet)+
			"\nrun this inside: apt-get update && apt-get --fix-broken install")
	}
	for i, m := range moves {
		if err := m.listHidden(answer.Hidden[i]); err != nil {
			return nil, err
		}
		if len(answer.Hidden[i]) > 0 {
			notes = append(notes, fmt.Sprintf(m.hiding, some(answer.Hidden[i]))+"\n"+m.remedy)
		}
	}
	for _, m := range moves {
		if err := m.saveSnapshot(m.after, imageID); err != nil {
			return nil, err
		}
	}
	return notes, nil
}

func (m move) listHidden(files []string) error {
	if len(files) == 0 {
		return os.RemoveAll(m.hiddenList())
	}
	var list strings.Builder
	for _, file := range files {
		m.after.Hidden[file] = true
		list.WriteString(escape.Text(file) + "\n")
	}
	return atomicfile.Write(m.hiddenList(), []byte(list.String()), 0o600)
}

// uncover lets through what is new in the image. An overlay makes new directories opaque, and fuse-overlayfs leaves
// whiteouts after renames even where the image had nothing. Only what the user deleted from the earlier image stays
// deleted.
func (m move) uncover() error {
	earlier := map[string][]string{}
	for file := range m.before.Files {
		earlier[path.Dir(file)] = append(earlier[path.Dir(file)], path.Base(file))
	}
	return m.saved().Overlap(m.after, func(root *os.Root, name, file string, info fs.FileInfo) error {
		if layertree.HidesBelow(name, info) {
			if _, deleted := m.before.Files[file]; deleted {
				return nil
			}
			return root.RemoveAll(name)
		}
		if !info.IsDir() || !layertree.IsOpaque(filepath.Join(m.changes(), name)) {
			return nil
		}
		for _, child := range earlier[file] {
			if _, err := root.Lstat(path.Join(name, child)); errors.Is(err, fs.ErrNotExist) {
				if err := m.keepDeleted(root, path.Join(name, child)); err != nil {
					return err
				}
			}
		}
		dir, err := root.Open(name)
		if err != nil {
			return err
		}
		defer dir.Close()
		for _, attribute := range clone.OpaqueAttributes {
			_ = unix.Fremovexattr(int(dir.Fd()), attribute) // it has one of them at most
		}
		return errors.Join(root.RemoveAll(path.Join(name, layertree.OpaqueName)),
			root.RemoveAll(path.Join(name, layertree.OpaqueWhiteout)))
	})
}

// keepDeleted hides a file of the image. Where the disk takes no whiteout, it uses fuse-overlayfs's own mark.
func (y *layer) keepDeleted(root *os.Root, name string) error {
	if whiteOut(root, name) == nil {
		return nil
	}
	if err := y.unmarkConverted(); err != nil {
		return err
	}
	mark := path.Join(path.Dir(name), layertree.WhiteoutPrefix+path.Base(name))
	f, err := root.OpenFile(mark, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return f.Close()
}

func some(items []string) string {
	var shown []string
	for _, item := range items[:min(len(items), maxNamed)] {
		shown = append(shown, escape.Text(fmt.Sprintf("%.200s", item)))
	}
	if rest := len(items) - len(shown); rest > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), rest)
	}
	return strings.Join(shown, ", ")
}
