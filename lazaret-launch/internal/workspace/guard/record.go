package guard

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"lazaret/internal/atomicfile"
	"lazaret/internal/fail"
	"lazaret/internal/filelock"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
)

const recordFormat = 2

// record is what one sandbox found. It exists from before the sandbox can write until all of it has been scanned.
// It is stored as gob rather than JSON because a file's name need not be UTF-8.
type record struct {
	Format   int
	Trees    []tree
	Since    time.Time // the launch, by the file system's clock; unset until the record is written again
	Attempts int       // scans that did not finish
}

// tree is the project, or a writable volume. Names are relative to its top. Format 1 was one tree.
type tree struct {
	Top      string // where it was at launch
	Identity string
	IsVolume bool
	IsUsers  bool   // a volume that is not the profile's own storage, so its risky files are listed
	Moved    string // where it was last seen, if elsewhere
	IsLost   bool   // it could not be found, and the user has been told

	Protected map[string]string // the identity of each path that the sandbox cannot write
	Watched   map[string]string // the fingerprint of each writable path whose change is reported
	Shared    map[string]string // the identity of each git directory that the sandbox may commit in
	Known     map[string]string // what the user had in those: fingerprints by name, and settings
	Links     map[string]string // the target of each symlink on the way to something protected; "" for a gap
	Scripts   []string          // missing, and git would run them
	Disarmed  map[string]string // what the patrol has moved aside, and why

	Owner        owner
	Others       []string // directories that belong to other users
	Placeholders []string // absolute paths, made as mount points by this sandbox or by one that overlapped it
}

func newTree(top string) tree {
	return tree{
		Top: top, Identity: hostiledir.Identity(top), Protected: map[string]string{}, Watched: map[string]string{},
		Shared: map[string]string{}, Known: map[string]string{}, Links: map[string]string{},
	}
}

// errDamaged says that a record was read, and makes no sense, as after a loss of power.
var errDamaged = errors.New("the record is damaged")

func recordDir(stateDir string) string      { return filepath.Join(stateDir, "trees") }
func recordFile(stateDir, id string) string { return filepath.Join(recordDir(stateDir), id) }

func (r record) write(stateDir, id string) error {
	r.Format = recordFormat
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(r); err != nil {
		return err
	}
	return atomicfile.Write(recordFile(stateDir, id), data.Bytes(), 0o600)
}

func readRecord(stateDir, id string) (record, error) {
	var r record
	file := recordFile(stateDir, id)
	info, err := os.Stat(file)
	if err != nil {
		return r, err
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return r, err
	}
	err = gob.NewDecoder(bytes.NewReader(data)).Decode(&r)
	if err == nil && r.Format == 1 {
		r.Trees = make([]tree, 1)
		err = gob.NewDecoder(bytes.NewReader(data)).Decode(&r.Trees[0])
	}
	switch {
	case r.Format > recordFormat:
		return r, fmt.Errorf("a newer Lazaret wrote %s", file)
	case err != nil:
		return r, errDamaged
	case r.Since.IsZero():
		r.Since = info.ModTime()
	}
	return r, nil
}

// otherRecords returns the record of every sandbox but id that is alive or not yet scanned, by its id.
func otherRecords(stateDir, id string) (map[string]record, error) {
	entries, err := os.ReadDir(recordDir(stateDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	records := map[string]record{}
	for _, entry := range entries {
		if name := entry.Name(); name != id && name[0] != '.' {
			switch r, err := readRecord(stateDir, name); {
			case err == nil:
				records[name] = r
			case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errDamaged) && r.Format <= recordFormat:
				return nil, err
			}
		}
	}
	return records, nil
}

// lockRecords orders the making and the removal of mount points among all sandboxes.
func lockRecords(stateDir string) (filelock.Lock, error) {
	if err := os.MkdirAll(recordDir(stateDir), 0o700); err != nil {
		return filelock.Lock{}, err
	}
	return filelock.Take(context.Background(), recordDir(stateDir), filelock.Exclusive)
}

// topAbove returns where the tree is now, if that is dir or above it, or "".
func (t *tree) topAbove(dir string) string {
	for ; ; dir = filepath.Dir(dir) {
		if t.isAt(dir) {
			return dir
		}
		if dir == "/" {
			return ""
		}
	}
}

// isAt goes by the path only where the file system cannot tell one directory from another.
func (t *tree) isAt(dir string) bool {
	if hostiledir.IsLasting(t.Identity) {
		return hostiledir.Identity(dir) == t.Identity
	}
	return (dir == t.Top || dir == t.Moved) && hostiledir.Identity(dir) != hostiledir.Absent
}

// CheckRepository refuses the repository at top if a sandbox that has not been scanned could have written its .git.
func CheckRepository(stateDir, top string) error {
	dotGit := filepath.Join(top, ".git")
	if hostiledir.Identity(dotGit) == hostiledir.Absent {
		return nil
	}
	records, err := otherRecords(stateDir, "")
	if err != nil {
		return fmt.Errorf("cannot tell whether a sandbox wrote %s: %w", dotGit, err)
	}
	for _, r := range records {
		for _, t := range r.Trees {
			if around := t.topAbove(top); around != "" && !t.vouchesFor(around, dotGit) {
				return fail.New(
					dotGit+" appeared while a sandbox was working in "+around+", so that sandbox may have written it",
					"stop that sandbox first (see `lazaret-launch ps`), which makes the repository safe to use")
			}
		}
	}
	return nil
}

// vouchesFor reports whether a .git is as the sandbox found it. top is where the tree is now.
func (t *tree) vouchesFor(top, dotGit string) bool {
	name, _ := relative(top, dotGit)
	for above := name; above != "."; above = path.Dir(above) {
		if t.Protected[above] == hostiledir.Identity(filepath.Join(top, above)) {
			return true
		}
	}
	dir, err := hostiledir.Open(top)
	if err != nil {
		return false
	}
	defer dir.Release()
	isSame := func(file string) bool { return t.Known[name+"/"+file] == fingerprint(dir, name+"/"+file) }
	return t.Shared[name] == hostiledir.Identity(dotGit) && isSame("commondir") && isSame("config.worktree")
}
