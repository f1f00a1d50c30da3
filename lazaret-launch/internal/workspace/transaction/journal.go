package transaction

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"lazaret/internal/filelock"
	versioned "lazaret/internal/state/record"
	"lazaret/lazaret-launch/internal/workspace/filetree"
)

const format = 1

// record is all that a transaction may have made or changed. It is stored as gob, since a name need not be UTF-8.
type record struct {
	Format       int
	ID, Name     string
	Project      string
	ProjectStamp filetree.Stamp // finds the project again if it is moved
	Holds        []string
	Repos        []*repository // the top first
	Steps        []step
}

// phase is the name of the record's file. A rename changes it, so that needs no room on the disk.
type phase string

const (
	open   phase = "open"   // to be taken back
	moving phase = "moving" // the top's HEAD decides
	done   phase = "done"   // to be finished
	undone phase = "undone" // taken back, but not yet cleared away
)

// journal is a project's directory under the state directory. It exists, locked, only while a transaction does.
type journal struct {
	dir   string
	lock  filelock.Lock
	phase phase // "" before the first write
}

func journalsDir(stateDir string) string { return filepath.Join(stateDir, "transactions") }

func journalDir(stateDir, top string) string {
	return filepath.Join(journalsDir(stateDir), fmt.Sprintf("%.12x", sha256.Sum256([]byte(top))))
}

func takeJournal(ctx context.Context, dir string) (*journal, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, turnWait, errors.New("another merge or undo is under way there"))
	defer cancel()
	for {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		if j, err := lockJournal(ctx, dir); !errors.Is(err, fs.ErrNotExist) {
			return j, err
		}
	}
}

// lockJournal fails with fs.ErrNotExist if the last holder has removed the directory.
func lockJournal(ctx context.Context, dir string) (*journal, error) {
	lock, err := filelock.Take(ctx, dir+"/.", filelock.Exclusive)
	if err != nil {
		return nil, err
	}
	locked, _ := lock.Stat()
	if current, _ := os.Stat(dir); !os.SameFile(locked, current) {
		lock.Release()
		return nil, fs.ErrNotExist
	}
	j := &journal{dir: dir, lock: lock}
	for _, p := range []phase{open, moving, done, undone} {
		if _, err := os.Stat(filepath.Join(dir, string(p))); err == nil {
			j.phase = p
		}
	}
	return j, nil
}

func (j *journal) file() string { return filepath.Join(j.dir, string(j.phase)) }

var records = versioned.Kind[record]{Version: format, Encoding: versioned.Gob}

// How a record is written.
const (
	quick   = false
	durable = true // it costs a flush, and is for the write after which the user's files change
)

func (j *journal) write(r record, flush bool) error {
	write := records.Write
	if flush {
		write = records.WriteDurable
	}
	if err := write(filepath.Join(j.dir, string(open)), r); err != nil {
		return fmt.Errorf("cannot write the journal: %w", err)
	}
	j.phase = open
	return nil
}

func (j *journal) enter(next phase) error {
	if err := os.Rename(j.file(), filepath.Join(j.dir, string(next))); err != nil {
		return err
	}
	j.phase = next
	return nil
}

// forget removes the record, and keeps the lock.
func (j *journal) forget() error {
	err := os.Remove(j.file())
	j.phase = ""
	return err
}

func (j *journal) remove() error {
	defer j.lock.Release()
	return os.RemoveAll(j.dir)
}
