package persist

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/atomicfile"
	"lazaret/lazaret-launch/internal/persist/layertree"
	"lazaret/policy/layers"
)

func newSnapshot() layertree.Snapshot {
	return layertree.Snapshot{Files: map[string]string{}, Tables: map[string]string{}, Hidden: map[string]bool{}}
}

func addNode(s layertree.Snapshot, n layertree.Node) {
	s.Files[n.Name] = layertree.Mark(n)
	if n.Name == releaseFile || layers.FormOf(n.Name) != layers.Unmerged {
		s.Tables[n.Name] = n.Text()
	}
}

// takeSnapshot reads all that lies below a shared layer, since others may write it later. For any other it reads only
// what the layer covers now.
func (y *layer) takeSnapshot() (layertree.Snapshot, error) {
	s := newSnapshot()
	if y.dir == "/" {
		return s, addCovered(s, y.lower, y.changes())
	}
	return s, y.lower.Walk(func(n layertree.Node) { addNode(s, n) })
}

// addCovered adds what the directory upper, which is at rest, replaces or hides of lower.
func addCovered(s layertree.Snapshot, lower layertree.Node, upper string) error {
	if layertree.IsOpaque(upper) {
		hidden, err := lower.Children()
		if err != nil {
			return err
		}
		for _, n := range hidden {
			addNode(s, n)
		}
	}
	entries, err := os.ReadDir(upper)
	for _, entry := range entries {
		name := strings.TrimPrefix(entry.Name(), layertree.WhiteoutPrefix)
		n := lower.Child(name)
		if err != nil || !isName(name) || !n.Exists() {
			continue
		}
		addNode(s, n)
		if entry.IsDir() && n.IsDir() {
			err = addCovered(s, n, filepath.Join(upper, entry.Name()))
		}
	}
	return err
}

// lastSnapshot returns an empty one if there is none to read. Everything saved then counts as the user's own work.
func (y *layer) lastSnapshot() layertree.Snapshot {
	var s layertree.Snapshot
	if data, err := os.ReadFile(y.record(snapshotSuffix)); err != nil || json.Unmarshal(data, &s) != nil {
		return layertree.Snapshot{}
	}
	return s
}

func (y *layer) saveSnapshot(s layertree.Snapshot, imageID string) error {
	data, err := json.Marshal(s)
	if err == nil {
		err = atomicfile.Write(y.record(snapshotSuffix), data, 0o600)
	}
	if err != nil {
		return err
	}
	return atomicfile.Write(y.record(imageSuffix), []byte(imageID), 0o600)
}

// joinSnapshots returns one snapshot for layers, the topmost first, that become one.
func joinSnapshots(layers []*layer) layertree.Snapshot {
	all := newSnapshot()
	for _, y := range slices.Backward(layers) {
		s := y.lastSnapshot()
		maps.Copy(all.Files, s.Files)
		maps.Copy(all.Tables, s.Tables)
		maps.Copy(all.Hidden, s.Hidden)
	}
	return all
}
