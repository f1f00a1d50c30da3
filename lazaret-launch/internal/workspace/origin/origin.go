// Package origin remembers which repositories a sandbox made, so that none of them decides what a project is.
// A mark belongs to the git directory or .git file itself, so it follows a rename.
package origin

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"lazaret/internal/state/record"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
)

const format = 1

// Mark says that a repository appeared while a sandbox could write there.
type Mark struct {
	Format int    `json:"format"`
	Around string `json:"around"` // the project or volume that the sandbox had
}

var marks = record.Kind[Mark]{Version: format}

func file(stateDir, identity string) string {
	return filepath.Join(stateDir, "made", strings.ReplaceAll(identity, " ", "-"))
}

// Put marks the git directory or .git file that has this identity.
func Put(stateDir, identity, around string) error {
	if identity == hostiledir.Absent {
		return nil
	}
	return marks.Write(file(stateDir, identity), Mark{format, around})
}

// Get returns the mark of a git directory or .git file. A damaged mark still counts.
func Get(stateDir, path string) (mark Mark, found bool, err error) {
	mark, err = marks.Read(file(stateDir, hostiledir.Identity(path)))
	if errors.Is(err, fs.ErrNotExist) {
		return mark, false, nil
	} else if err != nil && !errors.Is(err, record.ErrDamaged) {
		return mark, false, fmt.Errorf("cannot tell whether a sandbox made %s: %w", path, err)
	}
	return mark, true, nil
}

// Forget makes a repository the user's own, and reports whether it was marked.
func Forget(stateDir, path string) (bool, error) {
	err := os.Remove(file(stateDir, hostiledir.Identity(path)))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
