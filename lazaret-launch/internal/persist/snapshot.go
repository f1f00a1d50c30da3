package persist

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"lazaret/internal/atomicfile"
	"lazaret/policy/imagemerge"
)

const directoryMark = "dir"

// A snapshot remembers what an image had under a layer, since the image may be deleted before the next one is used.
type snapshot struct {
	Files  map[string]string `json:"files"`  // path -> a mark that changes with the file
	Tables map[string]string `json:"tables"` // path -> content, of the files that are merged
	Hidden map[string]bool   `json:"hidden"` // files that an update changed while the layer had its own
}

func newSnapshot() snapshot {
	return snapshot{Files: map[string]string{}, Tables: map[string]string{}, Hidden: map[string]bool{}}
}

func (s snapshot) add(n node) {
	s.Files[n.name] = mark(n)
	if n.name == imagemerge.StatusPath || n.name == releaseFile || imagemerge.IsTable(n.name) {
		s.Tables[n.name] = n.text()
	}
}

// takeSnapshot reads all that lies below a shared layer, since others may write it later. For any other it reads only
// what the layer covers now.
func (y *layer) takeSnapshot() (snapshot, error) {
	s := newSnapshot()
	if y.dir == "/" {
		return s, s.addCovered(y.lower, y.changes())
	}
	return s, y.lower.walk(s.add)
}

// addCovered adds what the directory upper, which is at rest, replaces or hides of lower.
func (s snapshot) addCovered(lower node, upper string) error {
	if isOpaque(upper) {
		hidden, err := lower.children()
		if err != nil {
			return err
		}
		for _, n := range hidden {
			s.add(n)
		}
	}
	entries, err := os.ReadDir(upper)
	for _, entry := range entries {
		name := strings.TrimPrefix(entry.Name(), whiteoutPrefix)
		n := lower.child(name)
		if err != nil || !isName(name) || !n.exists() {
			continue
		}
		s.add(n)
		if entry.IsDir() && n.info.IsDir() {
			err = s.addCovered(n, filepath.Join(upper, entry.Name()))
		}
	}
	return err
}

// mark goes by content where a rebuild rewrites files unchanged. Packages keep their files' times, and /usr is large.
func mark(n node) string {
	switch {
	case n.info.IsDir():
		return directoryMark
	case n.info.Mode()&fs.ModeSymlink != 0:
		target, _ := os.Readlink(n.path)
		return "-> " + target
	case n.info.Size() <= maxHashed && !strings.HasPrefix(n.name, "/usr/"):
		return fmt.Sprintf("%d #%x", n.info.Size(), crc32.ChecksumIEEE([]byte(n.text())))
	default:
		return fmt.Sprintf("%d @%d", n.info.Size(), n.info.ModTime().Unix())
	}
}

// lastSnapshot returns an empty one if there is none to read. Everything saved then counts as the user's own work.
func (y *layer) lastSnapshot() snapshot {
	var s snapshot
	if data, err := os.ReadFile(y.record(snapshotSuffix)); err != nil || json.Unmarshal(data, &s) != nil {
		return snapshot{}
	}
	return s
}

func (y *layer) saveSnapshot(s snapshot, imageID string) error {
	data, err := json.Marshal(s)
	if err == nil {
		err = atomicfile.Write(y.record(snapshotSuffix), data, 0o600)
	}
	if err != nil {
		return err
	}
	return atomicfile.Write(y.record(imageSuffix), []byte(imageID), 0o600)
}

func (s snapshot) addMissing(other snapshot) {
	for _, pair := range [][2]map[string]string{{s.Files, other.Files}, {s.Tables, other.Tables}} {
		for name, value := range pair[1] {
			if _, has := pair[0][name]; !has {
				pair[0][name] = value
			}
		}
	}
	maps.Copy(s.Hidden, other.Hidden)
}
