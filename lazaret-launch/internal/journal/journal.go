// Package journal writes down what must be cleared away after a sandbox, before any of it exists.
//
// A journal lies in the state directory, which outlasts a reboot, and is locked for as long as its keeper lives: one
// that can be locked is a dead keeper's. After an exit and after a crash alike, the same steps are read from it.
package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/filelock"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/journal/keepers"
)

// format 2 is one Record a line, of which the last whole one counts. Format 1 is a single line with no steps.
const format = 2

// Record holds all that teardown needs.
type Record struct {
	Format     int       `json:"format"`
	ID         string    `json:"id"`
	Name       string    `json:"name"`
	Profile    string    `json:"profile"`
	Project    string    `json:"project"`
	Branch     bool      `json:"branch"`
	DataRoot   string    `json:"data_root"`
	ProfileDir string    `json:"profile_dir"`
	SocketDir  string    `json:"socket_dir"`
	Dirs       dirs.Dirs `json:"dirs"`

	Scratch    string   `json:"scratch,omitempty"` // a directory to delete
	Containers []string `json:"containers"`
	Steps      []Step   `json:"steps"`
}

// Step names one thing to undo. The names are stored, so they never change.
type Step string

// The steps that format 1 implied.
const (
	Layers    Step = "layers"
	Workspace Step = "workspace"
	Socket    Step = "socket"
)

// Scratch is all that a throw-away sandbox has stored.
const Scratch Step = "scratch"

// Build is the processes and the directory of an image's build.
const Build Step = "build"

// Journal is the record of a live keeper. It is safe for concurrent use.
type Journal struct {
	lock filelock.Lock

	mu     sync.Mutex
	record Record
}

const roomHint = "check that the disk has room"

// Open starts a journal, and holds it until the process ends.
func Open(record Record) (*Journal, error) {
	if err := dirs.MakePrivate(keepers.Directory(record.Dirs)); err != nil {
		return nil, err
	}
	lock, err := create(keepers.Journal(record.Dirs, record.ID))
	if err != nil {
		return nil, fail.Hint(err, roomHint)
	}
	record.Format = format
	j := &Journal{lock: lock, record: record}
	if err := j.Update(func(*Record) {}); err != nil {
		return nil, errors.Join(err, os.Remove(lock.Name()))
	}
	return j, nil
}

func create(path string) (filelock.Lock, error) {
	for {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
		if err != nil {
			return filelock.Lock{}, err
		}
		lock := filelock.Lock{File: file}
		if err := lock.Wait(filelock.Exclusive); err != nil {
			return filelock.Lock{}, errors.Join(err, file.Close())
		}
		if isLinked(file) {
			return lock, nil
		}
		lock.Release() // a reaper took the empty file for a dead keeper's
	}
}

func isLinked(file *os.File) bool {
	var stat unix.Stat_t
	return unix.Fstat(int(file.Fd()), &stat) == nil && stat.Nlink > 0
}

// Update changes the record. Nothing that it adds may be made until it has succeeded.
func (j *Journal) Update(change func(*Record)) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.record)
	line, err := json.Marshal(j.record)
	if err == nil {
		// The first newline ends a line that a full disk cut short.
		_, err = j.lock.Write(slices.Concat([]byte("\n"), line, []byte("\n")))
	}
	return fail.Hint(err, roomHint)
}

// AddContainers writes down containers that are about to be started.
func (j *Journal) AddContainers(names ...string) error {
	return j.Update(func(r *Record) { r.Containers = append(r.Containers, names...) })
}

// Record returns what has been written down so far.
func (j *Journal) Record() Record {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.record
}

var errEmpty = errors.New("the journal holds no record")

func parse(data []byte) (Record, error) {
	for _, line := range slices.Backward(bytes.Split(data, []byte("\n"))) {
		var stored struct {
			Record
			Inspect bool `json:"inspect"` // format 1
		}
		if json.Unmarshal(line, &stored) != nil {
			continue
		}
		record := stored.Record
		if record.Format > format {
			return record, fmt.Errorf("a newer Lazaret started it (journal format %d)", record.Format)
		}
		if record.Format < format {
			record.Containers = []string{"lazaret-" + record.ID, "lazaret-" + record.ID + "-router"}
		}
		if record.Format < format && !stored.Inspect {
			record.Steps = []Step{Layers, Workspace, Socket}
		}
		return record, nil
	}
	return Record{}, errEmpty
}
