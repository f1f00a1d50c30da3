// Package projectfile reads the files that describe a project's environment, such as its Dockerfile. A sandbox can
// write them, so they are used only as the user agreed to them.
package projectfile

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"lazaret/internal/fail"
	"lazaret/internal/state/trust"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
)

// MaxSize bounds one file.
const MaxSize = 256 << 10

// File is one reading of a file: the text that is judged is the text that is used.
type File struct {
	Name string // relative to the project
	Text string // without a byte order mark, and with LF line ends
	// Committed marks the version in the user's commit, which is agreed to apart from the work tree's.
	Committed bool

	Earlier string // the text that the user last agreed to
	Known   bool   // whether there is one
}

// IsAgreed reports whether the user has agreed to exactly this text.
func (f File) IsAgreed() bool { return f.Known && f.Earlier == f.Text }

// Store holds what the user has agreed to in one project.
type Store struct {
	StateDir string
	Root     string // the project's
}

func (s Store) records() trust.Store { return trust.Agreed(s.StateDir, s.Root) }

// Judge looks up what the user agreed to for f.
func (s Store) Judge(f File) (File, error) {
	earlier, known, err := s.records().Get(f.key())
	f.Earlier, f.Known = string(earlier), known
	return f, err
}

func (f File) key() string {
	if f.Committed {
		return "/committed/" + f.Name
	}
	return f.Name
}

// Agree records the user's agreement to f.
func (s Store) Agree(f File) error {
	if f.Known && !f.Committed { // the user's commit may still hold that
		if err := s.records().Put(earlierKey(f.Name, f.Earlier), nil); err != nil {
			return err
		}
	}
	return s.records().Put(f.key(), []byte(f.Text))
}

func earlierKey(name, text string) string {
	return fmt.Sprintf("/earlier/%x/%s", sha256.Sum256([]byte(text)), name)
}

// WasAgreed reports whether the user ever agreed to f's text as that of the file in the work tree.
func (s Store) WasAgreed(f File) bool {
	inWork, _ := s.Judge(File{Name: f.Name, Text: f.Text}) // a record that cannot be read is no agreement
	_, wasEarlier, _ := s.records().Get(earlierKey(f.Name, f.Text))
	return inWork.IsAgreed() || wasEarlier
}

// Revoke forgets every file of the project, and reports whether there was one.
func (s Store) Revoke() (bool, error) { return s.records().Clear() }

// Refusal is the error for a file that is not as agreed.
func (f File) Refusal() error {
	cause := f.Name + " is not trusted"
	if f.Known {
		cause = f.Name + " has changed since you trusted it"
	}
	return fail.New(cause, "review it with: lazaret-launch trust")
}

// ReadText reads a file, which no symlink may lead out of the project.
func ReadText(root, name string) (string, error) {
	dir, err := hostiledir.Open(root)
	if err != nil {
		return "", err
	}
	defer dir.Release()
	text, err := dir.Read(name, MaxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fail.Hint(fmt.Errorf("%s: %w", filepath.Join(root, name), fs.ErrNotExist),
			"create it, or correct the path")
	} else if err != nil {
		return "", fail.Hint(fmt.Errorf("cannot read %s: %w", name, err),
			"it must be a small regular file within the project")
	}
	return Normalize(name, text)
}

// Normalize removes the differences between editors.
func Normalize(name, text string) (string, error) {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	for i, line := range strings.Split(text, "\n") {
		switch {
		case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
			return "", fail.New(fmt.Sprintf("%s:%d: the file is not plain UTF-8", name, i+1), "save it as UTF-8")
		case strings.Contains(line, "\r"):
			return "", fail.New(fmt.Sprintf("%s:%d: the line holds a bare carriage return", name, i+1),
				"save the file with LF or CRLF line ends")
		}
	}
	return text, nil
}
