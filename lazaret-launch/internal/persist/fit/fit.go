// Package fit is the body of lazaret-fit: the steps of fitting layers to a new image that read what is in their files.
package fit

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"lazaret/lazaret-launch/internal/persist/layertree"
	"lazaret/lazaret-launch/internal/proto/keeperfit"
	"lazaret/policy/imagemerge"
	"lazaret/policy/subpath"
)

// A layer has a snapshot of the image that it was last used with, and one of the new image.
type layer struct {
	layertree.Upper
	before, after layertree.Snapshot
}

// A move is one job. Every step can be repeated.
type move struct {
	layers    []*layer
	root      layertree.Node
	transient []string
	ahead     map[string]bool // saved files of packages that are newer than the image's
	keeperfit.Answer
}

// Merge does a job.
func Merge(job keeperfit.Job) (keeperfit.Answer, error) {
	m := &move{root: layertree.Node{Dirs: job.Below}, transient: job.Transient, ahead: map[string]bool{}}
	for _, wanted := range job.Layers {
		var snapshots [2]layertree.Snapshot
		if err := json.Unmarshal(wanted.Snapshots, &snapshots); err != nil {
			return keeperfit.Answer{}, err
		}
		m.layers = append(m.layers, &layer{wanted.Upper, snapshots[0], snapshots[1]})
	}
	for _, step := range []func(*layer) error{m.mergePackages, m.mergeTables, m.findHidden} {
		for _, y := range m.layers {
			if err := step(y); err != nil {
				return m.Answer, fmt.Errorf("cannot fit %s to the new image: %w", y.Path, err)
			}
		}
	}
	return m.Answer, nil
}

// holder returns the innermost layer that holds the path, or nil. The layers are sorted.
func (m *move) holder(file string) *layer {
	for _, y := range slices.Backward(m.layers) {
		if subpath.Within(file, y.Dir) {
			return y
		}
	}
	return nil
}

func (m *move) mergeTables(y *layer) error {
	for file, theirs := range y.after.Tables {
		if ours, err := y.read(file); err == nil && imagemerge.IsTable(file) {
			if merged := imagemerge.Table(file, y.before.Tables[file], ours, theirs); merged != ours {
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
	before, after := y.before, y.after
	var hidden []string
	err := y.Overlap(after, func(root *os.Root, name, file string, info fs.FileInfo) error {
		switch {
		case before.Files[file] == after.Files[file] && !before.Hidden[file]:
		case layertree.HidesBelow(name, info), info.IsDir() && after.Files[file] == layertree.DirectoryMark:
		case m.ahead[file], imagemerge.IsTable(file), imagemerge.Regenerated(file):
		case slices.Contains(m.transient, file):
		case !same(root, name, m.root.Find(file)):
			hidden = append(hidden, file)
		}
		return nil
	})
	slices.Sort(hidden)
	m.Hidden = append(m.Hidden, hidden)
	return err
}
