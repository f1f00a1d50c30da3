// Package ledger keeps what the guard found at each launch until the exit scan, and says what follows from that.
package ledger

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/filelock"
	"lazaret/internal/state/record"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/subpath"
)

const (
	// Format is the version of a Record.
	Format = 2
	// maxHashed bounds a file whose Fingerprint goes by its content.
	maxHashed = 1 << 20
)

// Record is what one sandbox found. It exists from before the sandbox can write until all of it has been scanned.
// It is stored as gob rather than JSON because a file's name need not be UTF-8.
type Record struct {
	Format   int
	Trees    []Tree
	Since    time.Time // the launch, by the file system's clock; unset until the record is written again
	Attempts int       // scans that did not finish
}

// Tree is the project, or a writable volume. Names are relative to its top. Format 1 was one tree.
type Tree struct {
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

	Owner        Owner
	Others       []string // directories that belong to other users
	Placeholders []string // absolute paths, made as mount points by this sandbox or by one that overlapped it
}

// NewTree returns the empty record of a directory.
func NewTree(top string) Tree {
	return Tree{
		Top: top, Identity: hostiledir.Identity(top), Protected: map[string]string{}, Watched: map[string]string{},
		Shared: map[string]string{}, Known: map[string]string{}, Links: map[string]string{},
	}
}

var records = record.Kind[Record]{Version: Format, Encoding: record.Gob}

// Dir holds the records.
func Dir(stateDir string) string { return filepath.Join(stateDir, "trees") }

// File is that of one sandbox.
func File(stateDir, id string) string { return filepath.Join(Dir(stateDir), id) }

// Write replaces the record of a sandbox.
func (r Record) Write(stateDir, id string) error {
	r.Format = Format
	return records.Write(File(stateDir, id), r)
}

// Read also reads format 1. It fails as package record does.
func Read(stateDir, id string) (Record, error) {
	file := File(stateDir, id)
	info, err := os.Stat(file)
	if err != nil {
		return Record{}, err
	}
	r, err := records.Read(file)
	if r.Format == 1 {
		r.Trees = make([]Tree, 1)
		r.Trees[0], err = record.Kind[Tree]{Version: 1, Encoding: record.Gob}.Read(file)
	}
	if r.Since.IsZero() {
		r.Since = info.ModTime()
	}
	return r, err
}

// Others returns the record of every sandbox but id that is alive or not yet scanned, by its id.
func Others(stateDir, id string) (map[string]Record, error) {
	entries, err := os.ReadDir(Dir(stateDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	others := map[string]Record{}
	for _, entry := range entries {
		if name := entry.Name(); name != id && name[0] != '.' {
			switch r, err := Read(stateDir, name); {
			case err == nil:
				others[name] = r
			case errors.Is(err, fs.ErrNotExist), errors.Is(err, record.ErrDamaged), errors.Is(err, record.ErrNewer):
			default:
				return nil, err
			}
		}
	}
	return others, nil
}

// Lock orders the making and the removal of mount points among all sandboxes.
func Lock(stateDir string) (filelock.Lock, error) {
	if err := os.MkdirAll(Dir(stateDir), 0o700); err != nil {
		return filelock.Lock{}, err
	}
	return filelock.Take(context.Background(), Dir(stateDir), filelock.Exclusive)
}

// topAbove returns where the tree is now, if that is dir or above it, or "".
func (t *Tree) topAbove(dir string) string {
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
func (t *Tree) isAt(dir string) bool {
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
	others, err := Others(stateDir, "")
	if err != nil {
		return fmt.Errorf("cannot tell whether a sandbox wrote %s: %w", dotGit, err)
	}
	for _, r := range others {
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
func (t *Tree) vouchesFor(top, dotGit string) bool {
	name, _ := subpath.Relative(dotGit, top)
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
	isSame := func(file string) bool { return t.Known[name+"/"+file] == Fingerprint(dir, name+"/"+file) }
	return t.Shared[name] == hostiledir.Identity(dotGit) && isSame("commondir") && isSame("config.worktree")
}

// Owner is who a tree's files should belong to: whoever its top belongs to.
type Owner struct{ UID, GID uint32 }

// Owns reports whether a file has this owner.
func (o Owner) Owns(stat *unix.Stat_t) bool { return stat.Uid == o.UID }

// Fingerprint stands for what is at name. A file that git only wrote again, as on a stash and its pop, keeps it.
func Fingerprint(dir hostiledir.Dir, name string) string {
	if target, err := dir.Readlink(name); err == nil {
		content, _ := dir.Read(name, maxHashed) // nothing, if it leads out of the project
		return fmt.Sprintf("link %x", sha256.Sum256([]byte(target+"\x00"+content)))
	}
	info, err := dir.Lstat(name)
	if err != nil {
		return hostiledir.Absent
	}
	if content, err := dir.Read(name, maxHashed); err == nil {
		return fmt.Sprintf("%t %x", info.Mode()&0o111 != 0, sha256.Sum256([]byte(content)))
	}
	return fmt.Sprint(info.Size(), hostiledir.Changed(info).UnixNano())
}
