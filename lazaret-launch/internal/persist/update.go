package persist

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/atomicfile"
	"lazaret/internal/escape"
	"lazaret/policy/imagemerge"
)

const hiddenSuffix = "_hidden.txt"

// A move carries unmounted layers from the image that they were last used with to another.
// Every step can be repeated and the records change last, so after a crash or a full disk the next launch finishes it.
type move struct {
	layers        []*layer
	root          node
	before, after map[*layer]snapshot
	ahead         map[string]bool // saved files of packages that are newer than the image's
	merged
}

func newMove(root node) *move {
	return &move{root: root, before: map[*layer]snapshot{}, after: map[*layer]snapshot{}, ahead: map[string]bool{}}
}

func (m *move) add(y *layer, before, after snapshot) {
	m.layers, m.before[y], m.after[y] = append(m.layers, y), before, after
}

// take takes each step for all the layers.
func (m *move) take(steps ...func(*layer) error) error {
	for _, step := range steps {
		for _, y := range m.layers {
			if err := step(y); err != nil {
				return fmt.Errorf("cannot fit %s to the new image: %w", y.changes(), err)
			}
		}
	}
	return nil
}

// update fits the layers to the image, and returns what the user should know of it.
func update(merger Merger, layers []*layer, root node, imageID string) (notes []string, err error) {
	m := newMove(root)
	for _, y := range layers {
		if y.imageID() == imageID {
			continue
		}
		after, err := y.takeSnapshot()
		if err != nil {
			return nil, fmt.Errorf("cannot read %s in the image: %w", y.dir, err)
		}
		m.add(y, y.lastSnapshot(), after)
	}
	if err := m.take(m.uncover); err != nil {
		return nil, err
	}
	answer, err := m.merge(merger)
	if err != nil {
		return nil, err
	}
	if len(answer.Unmet) > 0 {
		notes = append(notes, "the new image lacks what some of the installed packages depend on: "+some(answer.Unmet)+
			"\nrun this inside: apt-get update && apt-get --fix-broken install")
	}
	for i, y := range m.layers {
		if err := y.listHidden(answer.Hidden[i], m.after[y]); err != nil {
			return nil, err
		}
		if len(answer.Hidden[i]) > 0 {
			notes = append(notes, fmt.Sprintf(y.hiding, some(answer.Hidden[i]))+"\n"+y.remedy)
		}
	}
	for _, y := range m.layers {
		if err := y.saveSnapshot(m.after[y], imageID); err != nil {
			return nil, err
		}
	}
	return notes, nil
}

func (y *layer) listHidden(files []string, after snapshot) error {
	if len(files) == 0 {
		return os.RemoveAll(y.hiddenList())
	}
	var list strings.Builder
	for _, file := range files {
		after.Hidden[file] = true
		list.WriteString(escape.Text(file) + "\n")
	}
	return atomicfile.Write(y.hiddenList(), []byte(list.String()), 0o600)
}

// overlap visits the saved files that the new image has too, and their whiteouts. It enters only the directories that
// both have, so a sandbox cannot make it deep.
func (m *move) overlap(y *layer, visit func(root *os.Root, name, file string, info fs.FileInfo) error) error {
	return y.with(y.dir, func(root *os.Root, top string) error {
		var descend func(dir string) error
		descend = func(dir string) error {
			entries, err := fs.ReadDir(root.FS(), dir)
			for _, entry := range entries {
				name := path.Join(dir, entry.Name())
				file := path.Join(y.dir, dir, strings.TrimPrefix(entry.Name(), whiteoutPrefix))
				theirs, both := m.after[y].Files[file]
				if err != nil || !both {
					continue
				}
				var info fs.FileInfo
				if info, err = root.Lstat(name); err == nil {
					err = visit(root, name, file, info)
				}
				if err == nil && info.IsDir() && theirs == directoryMark && !hidesBelow(name, info) {
					err = descend(name)
				}
			}
			return err
		}
		return descend(top)
	})
}

func hidesBelow(name string, info fs.FileInfo) bool {
	return isWhiteout(info) || strings.HasPrefix(path.Base(name), whiteoutPrefix)
}

// uncover lets through what is new in the image. An overlay makes new directories opaque, and fuse-overlayfs leaves
// whiteouts after renames even where the image had nothing. Only what the user deleted from the earlier image stays
// deleted.
func (m *move) uncover(y *layer) error {
	earlier := map[string][]string{}
	for file := range m.before[y].Files {
		earlier[path.Dir(file)] = append(earlier[path.Dir(file)], path.Base(file))
	}
	return m.overlap(y, func(root *os.Root, name, file string, info fs.FileInfo) error {
		if hidesBelow(name, info) {
			if _, deleted := m.before[y].Files[file]; deleted {
				return nil
			}
			return root.RemoveAll(name)
		}
		if !info.IsDir() || !isOpaque(filepath.Join(y.changes(), name)) {
			return nil
		}
		for _, child := range earlier[file] {
			if _, err := root.Lstat(path.Join(name, child)); errors.Is(err, fs.ErrNotExist) {
				if err := y.keepDeleted(root, path.Join(name, child)); err != nil {
					return err
				}
			}
		}
		dir, err := root.Open(name)
		if err != nil {
			return err
		}
		defer dir.Close()
		for _, attribute := range opaqueAttributes {
			_ = unix.Fremovexattr(int(dir.Fd()), attribute) // it has one of them at most
		}
		return errors.Join(root.RemoveAll(path.Join(name, opaqueName)), root.RemoveAll(path.Join(name, opaqueWhiteout)))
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
	mark := path.Join(path.Dir(name), whiteoutPrefix+path.Base(name))
	f, err := root.OpenFile(mark, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return f.Close()
}

func (m *move) mergeTables(y *layer) error {
	for file, theirs := range m.after[y].Tables {
		if ours, err := y.read(file); err == nil && imagemerge.IsTable(file) {
			if merged := imagemerge.Table(file, m.before[y].Tables[file], ours, theirs); merged != ours {
				if err := y.replace(file, merged); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// findHidden reports the saved files that stand in front of one that the image has changed or added.
func (m *move) findHidden(y *layer) error {
	before, after := m.before[y], m.after[y]
	var hidden []string
	err := m.overlap(y, func(root *os.Root, name, file string, info fs.FileInfo) error {
		switch {
		case before.Files[file] == after.Files[file] && !before.Hidden[file]:
		case hidesBelow(name, info), info.IsDir() && after.Files[file] == directoryMark:
		case m.ahead[file], imagemerge.IsTable(file), imagemerge.Regenerated(file), slices.Contains(transient, file):
		case !same(root, name, m.root.find(file)):
			hidden = append(hidden, file)
		}
		return nil
	})
	slices.Sort(hidden)
	m.Hidden = append(m.Hidden, hidden)
	return err
}

// same reports whether a saved file and the image's are equal.
func same(root *os.Root, name string, theirs node) bool {
	if target, err := root.Readlink(name); err == nil {
		return mark(theirs) == "-> "+target
	}
	info, err := root.Lstat(name)
	if err != nil || !theirs.info.Mode().IsRegular() || info.Size() != theirs.info.Size() {
		return false
	}
	f, err := os.Open(theirs.path)
	if err != nil {
		return false
	}
	want := digest(f, sha256.New())
	f, err = open(root, name)
	return err == nil && digest(f, sha256.New()) == want
}

// digest closes f.
func digest(f *os.File, h hash.Hash) string {
	defer f.Close()
	_, _ = io.Copy(h, io.LimitReader(f, maxCompared)) // a failed read gives a digest that matches nothing
	return fmt.Sprintf("%x", h.Sum(nil))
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
