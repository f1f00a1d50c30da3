// Package trust remembers which configuration files the user has vouched for, and which host directories a sandbox
// has been able to write. Its records lie in the state directory, which no sandbox can write.
package trust

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/state/record"
)

// Format is the version of a record.
const Format = 1

// Store is a set of records, one file for each host path, so that concurrent launches need no lock.
type Store struct{ dir string }

// Trusted holds the exact bytes of each project file that the user accepted.
func Trusted(stateDir string) Store { return Store{filepath.Join(stateDir, "trust")} }

// Named holds the last seen bytes of each --config file that lies where a sandbox could write.
func Named(stateDir string) Store { return Store{filepath.Join(stateDir, "named")} }

// Writable holds an empty record for each path that was ever mounted read-write.
func Writable(stateDir string) Store { return Store{filepath.Join(stateDir, "writable")} }

// Applied holds the project's file of each project's last launch that had one. Its paths are those of the projects'
// stores, which stay when a project is moved.
func Applied(stateDir string) Store { return Store{filepath.Join(stateDir, "applied")} }

// Agreed holds the text of each file of one project's environment, such as its Dockerfile, that the user accepted.
// Its paths are relative to the project.
func Agreed(stateDir, project string) Store {
	return Store{strings.TrimSuffix(Store{filepath.Join(stateDir, "agreed")}.file(project), ".json")}
}

// Mentioned holds a record for each project that a launch has surveyed. It is empty once the user has been told.
func Mentioned(stateDir string) Store { return Store{filepath.Join(stateDir, "mentioned")} }

type entry struct {
	Format  int    `json:"format"`
	Path    string `json:"path"` // for people; the file's name is what binds the record to the path
	Content []byte `json:"content,omitempty"`
}

var records = record.Kind[entry]{Version: Format, Encoding: record.JSONLine}

func (s Store) file(path string) string {
	sum := sha256.Sum256([]byte(path))
	return filepath.Join(s.dir, hex.EncodeToString(sum[:])+".json")
}

// Get returns what was stored for path. A damaged record counts as none, so the user is asked again.
func (s Store) Get(path string) (content []byte, found bool, err error) {
	r, err := records.Read(s.file(path))
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, record.ErrDamaged):
		return nil, false, nil
	case errors.Is(err, record.ErrNewer):
		return nil, false, fail.Hint(fmt.Errorf("the record of %s: %w", path, err),
			"upgrade Lazaret, or remove that file")
	case err != nil:
		return nil, false, fail.Hint(err, "make "+s.dir+" a directory that you can read")
	}
	return r.Content, true, nil
}

// Put stores content for path, in place of what was there.
func (s Store) Put(path string, content []byte) error {
	if err := records.Write(s.file(path), entry{Format, path, content}); err != nil {
		return fail.Hint(fmt.Errorf("cannot keep a record of %s: %w", path, err),
			"check that "+s.dir+" is writable and that its disk has room")
	}
	return nil
}

// Remove forgets path, and reports whether it was known.
func (s Store) Remove(path string) (bool, error) {
	err := os.Remove(s.file(path))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Clear forgets every record, and reports whether there was one.
func (s Store) Clear() (bool, error) {
	entries, _ := os.ReadDir(s.dir) // no directory, no records
	return len(entries) > 0, os.RemoveAll(s.dir)
}

// Covers reports whether there is a record for the clean, absolute path or for a directory above it.
func (s Store) Covers(path string) bool {
	for {
		if _, err := os.Lstat(s.file(path)); err == nil {
			return true
		}
		parent := filepath.Dir(path)
		if parent == path {
			return false
		}
		path = parent
	}
}
