package hidden

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"

	"lazaret/internal/fail"
	"lazaret/internal/filelock"
	stored "lazaret/internal/state/record"
	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/hide"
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
	Last    map[string]hide.Settings // by the name of each sandbox, at its last launch
}

type remembered struct {
	Cause    string // the name that got it hidden; with a closing slash if only a directory's would
	Identity string
	IsDir    bool
}

// History is what is known of a hidden name in git's history.
type History struct {
	Found    bool
	Searched string // if not, the commit whose history lacks it, or of which the user was told that it is too long
}

var records = stored.Kind[record]{
	Version: format, Encoding: stored.Gob,
	Remedy: "it lists this project's hidden files; delete it to start a new list, after which a file that was " +
		"hidden only under an earlier name is readable",
}

// readRecord returns a record whose maps can be written.
func readRecord(store string) (record, error) {
	var r record
	if store != "" {
		var err error
		if r, err = records.Read(filepath.Join(store, recordName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return r, err
		}
	}
	return r.clone(), nil
}

func (r record) clone() record {
	return record{format, filled(r.Files), filled(r.Tracked), filled(r.Own), filled(r.History), filled(r.Last)}
}

func filled[V any](from map[string]V) map[string]V {
	to := map[string]V{}
	maps.Copy(to, from)
	return to
}

// update changes the stored record, which other launches may have changed since Open.
func (s *Set) update(change func(*record)) error {
	if s.store == "" {
		return nil
	}
	r, err := readRecord(s.store)
	if err != nil {
		return err
	}
	changed := r.clone()
	change(&changed)
	if reflect.DeepEqual(changed, r) {
		return nil
	}
	lock, err := filelock.Take(context.Background(), filepath.Join(s.store, recordName+".lock"), filelock.Exclusive)
	if err != nil {
		return err
	}
	defer lock.Release()
	if r, err = readRecord(s.store); err != nil {
		return err
	}
	change(&r)
	return records.WriteDurable(filepath.Join(s.store, recordName), r)
}

// Remember stores what Search found for the launch of a sandbox. It must succeed before that can change the tree.
func (s *Set) Remember(sandbox string) error {
	err := s.update(func(r *record) {
		r.Tracked = s.record.Tracked
		if !s.settings.Equal(r.Last[sandbox]) {
			r.Last[sandbox] = s.settings
		}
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
