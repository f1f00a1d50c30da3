// Package shadow gives a sandbox a private git directory that borrows the user's objects read-only, and brings
// what the sandbox commits there back to the user's repository.
//
// Host git never runs in a private directory. Its refs are read here as hostile text, and its objects leave it only as
// a pack that git in a sandbox wrote and that git on the host has checked.
package shadow

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/filelock"
	"lazaret/internal/state/record"
	"lazaret/lazaret-launch/internal/workspace/identity"
)

// Format is the version of a store's layout and record.
const Format = identity.WorkFormat

// Mode says whose files the sandbox works on.
type Mode string

// Each mode has its own directory in a store, so a launch in one never costs the work of the other.
const (
	InPlace  Mode = "in-place"
	Checkout Mode = "branch"
)

// ErrBusy says that another process holds a store.
var ErrBusy = errors.New("another Lazaret process is using this sandbox's git directory")

// Store is all that is kept for one name in one project:
//
//	work.json            the Record
//	<mode>/git           the private git directory (the sandbox writes it)
//	branch/tree          the private checkout (the sandbox writes it)
//	<mode>/own/          what was seeded, and other files that only Lazaret writes
type Store struct {
	Dir   string
	Name  string
	Owner identity.Project
	Record
	lock filelock.Lock
}

// Record is what the host knows of a store. No sandbox can reach it.
type Record struct {
	Format  int            `json:"format"`
	Project string         `json:"project"`
	Profile string         `json:"profile"`
	Mode    Mode           `json:"mode"` // of the latest launch
	Works   map[Mode]*Work `json:"works"`
	Refs    Namespace      `json:"refs,omitempty"` // see Store.Namespace
}

// Work is one line of work, from a fresh start through each relaunch that continues it.
type Work struct {
	Since      time.Time `json:"since"`       // a file that changed earlier is not the agent's doing
	HostBranch string    `json:"host_branch"` // where the user's HEAD was
	HostIndex  string    `json:"host_index"`  // identifies the index that was copied
	Parts      []*Part   `json:"parts"`       // the repository, then its submodules

	Refused string `json:"refused,omitempty"` // why the latest import left work behind; package stored reads it

	// These are as of the sandbox's end.
	Uncommitted *int `json:"uncommitted,omitempty"` // files in a private checkout; nil if unknown

	Nested      []string `json:"nested,omitempty"` // the nested work trees that hold work; Uncommitted leaves them out
	NestedKnown bool     `json:"nested_known,omitempty"`
	Unsent      bool     `json:"unsent,omitempty"` // commits had not reached the host
}

// Part is the state of one repository.
type Part struct {
	Path      string            `json:"path"`      // in the work tree; "" for the top
	Module    string            `json:"module"`    // in the git directory; "" for the top
	Base      string            `json:"base"`      // where the agent branched; "" if there was no commit
	Branch    string            `json:"branch"`    // what Lazaret last wrote to the host's agent branch
	Diverted  bool              `json:"diverted"`  // the agent's tip could not go to that branch
	Published map[string]string `json:"published"` // by the host ref that each tip is meant for

	OnAgents   bool   `json:"on_agents,omitempty"`   // Base may be unmerged work of the agent's
	Staged     string `json:"staged,omitempty"`      // a commit that holds the host's blobs in the private index
	PlainIndex string `json:"plain_index,omitempty"` // identifies the private index when it last borrowed no more
}

// Names lists the stores of the project at root that hold work, or cannot be read.
func Names(dataRoot, root string) []string {
	owner, found := identity.Find(dataRoot, root)
	if !found {
		return nil
	}
	var names []string
	entries, _ := os.ReadDir(owner.Dir) // no directory, no stores
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		if store, err := PeekOf(owner, entry.Name()); err != nil || len(store.Works) > 0 {
			names = append(names, entry.Name())
		}
	}
	return names
}

func newStore(owner identity.Project, name string) *Store {
	return &Store{
		Dir: filepath.Join(owner.Dir, name), Name: name, Owner: owner,
		Record: Record{Format: Format, Project: owner.Root, Works: map[Mode]*Work{}},
	}
}

// Peek reads a store without taking it, as when its sandbox is running. Such a Store must not be changed.
func Peek(dataRoot, root, name string) (*Store, error) {
	owner, found := identity.Find(dataRoot, root)
	if !found {
		return newStore(identity.Project{Root: root}, name), nil
	}
	return PeekOf(owner, name)
}

// PeekOf is Peek for any project.
func PeekOf(owner identity.Project, name string) (*Store, error) {
	s := newStore(owner, name)
	stored, err := s.records().Read(s.recordFile())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return s, nil
	case err != nil:
		return nil, err
	case !stored.complete():
		return nil, s.records().Damaged(s.recordFile(), errors.New("it is incomplete"))
	}
	s.Record = stored
	s.Project = owner.Root
	return s, nil
}

func (r Record) complete() bool {
	broken := func(p *Part) bool { return p == nil || p.Published == nil }
	for _, work := range r.Works {
		if work == nil || len(work.Parts) == 0 || slices.ContainsFunc(work.Parts, broken) {
			return false
		}
	}
	return r.Works != nil
}

// Take locks a store and reads it. It waits up to patience for another holder.
func Take(dataRoot, root, name string, patience time.Duration) (*Store, error) {
	owner, err := identity.Of(dataRoot, root)
	if err != nil {
		return nil, err
	}
	return TakeOf(owner, name, patience)
}

// TakeOf is Take for any project, even one that has gone.
func TakeOf(owner identity.Project, name string, patience time.Duration) (*Store, error) {
	// The lock lies beside the store, so that it outlives a discard.
	file := filepath.Join(owner.Dir, name+".lock")
	lock, err := filelock.Try(file, filelock.Exclusive)
	if errors.Is(err, filelock.ErrHeld) {
		busy := fail.Hint(ErrBusy, "let it finish and try again; `lazaret-launch ps` shows what is running")
		ctx, cancel := context.WithTimeoutCause(context.Background(), patience, busy)
		defer cancel()
		lock, err = filelock.Take(ctx, file, filelock.Exclusive)
	}
	if err != nil {
		return nil, err
	}
	s, err := PeekOf(owner, name)
	if err != nil {
		lock.Release()
		return nil, err
	}
	s.lock = lock
	return s, nil
}

// Release gives the store up. It may be called again.
func (s *Store) Release() {
	s.lock.Release()
	s.lock = filelock.Lock{}
}

func (s *Store) recordFile() string { return filepath.Join(s.Dir, identity.WorkRecord) }

func (s *Store) records() record.Kind[Record] {
	return record.Kind[Record]{Version: Format, Remedy: identity.WorkRemedy(s.Dir)}
}

func (s *Store) save() error { return s.records().Write(s.recordFile(), s.Record) }

// Tree is the private checkout.
func (s *Store) Tree() string { return filepath.Join(s.Dir, string(Checkout), "tree") }
