package hidden

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"lazaret/internal/atomicfile"
	"lazaret/internal/fail"
	"lazaret/internal/filelock"
	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
)

const (
	format = 1
	// recordName lies in the project's store, and starts with a dot, which no sandbox's name does.
	recordName = ".hidden"
)

// record is what the launches in one project have hidden, under any profile. It is stored as gob, since a name need
// not be UTF-8.
type record struct {
	Format  int
	Files   map[string]remembered
	Tracked map[string]bool   // they look like secrets, but git tracked them at the last launch
	Own     map[string]string // the digests of likely secrets that a sandbox made
	History map[string]History
}

type remembered struct {
	Cause    string // the name that got it hidden; with a closing slash if only a directory's would
	Identity string
	IsDir    bool
}

// History is what is known of a hidden name in git's history.
type History struct {
	Found    bool
	Searched string // if not, the commit whose history lacks it
}

func readRecord(store string) (record, error) {
	r := record{
		Format: format, Files: map[string]remembered{}, Tracked: map[string]bool{}, Own: map[string]string{},
		History: map[string]History{},
	}
	if store == "" {
		return r, nil
	}
	file := filepath.Join(store, recordName)
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(data)).Decode(&r)
	}
	if r.Format > format {
		return r, fail.New(file+" was written by a newer Lazaret", "upgrade Lazaret")
	}
	if err != nil {
		return r, fail.Hint(fmt.Errorf("cannot read %s, the list of this project's hidden files: %w", file, err),
			"delete it to start a new list; what was hidden only under an earlier name will then be readable")
	}
	return r, nil
}

func (r record) equal(other record) bool {
	return maps.Equal(r.Files, other.Files) && maps.Equal(r.Tracked, other.Tracked) && maps.Equal(r.Own, other.Own) &&
		maps.Equal(r.History, other.History)
}

// update changes the stored record, which other launches may have changed since Open.
func (s *Set) update(change func(*record)) error {
	if s.store == "" {
		return nil
	}
	stored, err := readRecord(s.store)
	if err != nil {
		return err
	}
	changed := record{stored.Format, maps.Clone(stored.Files), stored.Tracked, maps.Clone(stored.Own),
		maps.Clone(stored.History)}
	if change(&changed); changed.equal(stored) {
		return nil
	}
	lock, err := filelock.Take(context.Background(), filepath.Join(s.store, recordName+".lock"), filelock.Exclusive)
	if err != nil {
		return err
	}
	defer lock.Release()
	if stored, err = readRecord(s.store); err != nil {
		return err
	}
	change(&stored)
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(stored); err != nil {
		return err
	}
	return atomicfile.WriteDurable(filepath.Join(s.store, recordName), data.Bytes(), 0o600)
}

// Remember stores what Search found. It must succeed before a sandbox can change the tree.
func (s *Set) Remember() error {
	err := s.update(func(r *record) {
		r.Tracked = s.record.Tracked
		// What only other settings hide is for their next launch to look for.
		maps.DeleteFunc(r.Files, s.stillHides)
		for name, cause := range s.files {
			info, err := os.Lstat(s.path(name))
			if err == nil {
				r.Files[name] = remembered{cause, hostiledir.Identity(s.path(name)), info.IsDir()}
			}
		}
		maps.DeleteFunc(r.History, func(name string, _ History) bool { return r.Files[name].Cause == "" })
		maps.DeleteFunc(r.Own, func(name string, _ string) bool {
			return s.files[name] != "" || hostiledir.Identity(s.path(name)) == hostiledir.Absent
		})
	})
	if err != nil {
		return fail.Hint(fmt.Errorf("cannot remember the hidden files: %w", err),
			"check that the disk under "+s.store+" has room")
	}
	return nil
}

// RememberOwn stores the likely secrets that a sandbox has made, as they are now.
func (s *Set) RememberOwn(tree filetree.Tree, names []string) error {
	return s.update(func(r *record) {
		for _, name := range names {
			if sum := digest(tree, name); sum != "" {
				r.Own[name] = sum
			}
		}
	})
}

// History returns what RememberHistory has stored for a name.
func (s *Set) History(name string) History { return s.record.History[name] }

// RememberHistory spares later launches a search.
func (s *Set) RememberHistory(known map[string]History) error {
	return s.update(func(r *record) { maps.Copy(r.History, known) })
}

// digest is "" for a file that is empty or too large: the first is there to be filled, and the second is not read.
func digest(tree filetree.Tree, name string) string {
	text := tree.Head(name, maxRead)
	if text == "" || len(text) == maxRead {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
}
