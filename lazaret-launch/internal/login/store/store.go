// Package store keeps a profile's logins on the host, in a file that only the user can read and no sandbox can reach.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/filelock"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/record"
)

const format = 1

var kind = record.Kind[Record]{Version: format, Remedy: "delete it, and log in again"}

// Record is all that is kept for one profile.
type Record struct {
	Format      int                   `json:"format"`
	Credentials map[string]Credential `json:"credentials"` // by the name of a slot
	// Searched lists the profile's directories whose logins have been moved here. Each is searched only once, so that
	// no later sandbox can leave a login of its own to be found.
	Searched []string `json:"searched"`
	Declined bool     `json:"declined"` // the user has been offered a login, and said no
}

// Credential is one login.
type Credential struct {
	Access   string    `json:"access"`
	Refresh  string    `json:"refresh,omitempty"`
	Identity string    `json:"identity,omitempty"` // an OpenID token
	Scope    string    `json:"scope,omitempty"`
	Expires  time.Time `json:"expires,omitzero"`
	Obtained time.Time `json:"obtained"` // tells these tokens from earlier ones
	// Kept holds what the agent had stored beside them that is no secret, such as the name of a plan.
	Kept map[string]json.RawMessage `json:"kept,omitempty"`
}

// Store is the path of one profile's record.
type Store string

// Of returns a profile's store.
func Of(d dirs.Dirs, profile string) Store {
	return Store(filepath.Join(d.State, "logins", profile+".json"))
}

// Dir holds the stores of all profiles.
func (s Store) Dir() string { return filepath.Dir(string(s)) }

// Read needs no lock, since the file is replaced whole. A profile without a file has an empty record.
func (s Store) Read() (Record, error) {
	r, err := kind.Read(string(s))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if r.Credentials == nil {
		r.Credentials = map[string]Credential{}
	}
	return r, err
}

// Locked is a record that nobody else changes meanwhile.
type Locked struct {
	Record
	store Store
	lock  filelock.Lock
}

// Lock waits for whoever is changing the record, and reads it. Unless it fails, the caller must call Release.
func (s Store) Lock(ctx context.Context) (*Locked, error) {
	if err := dirs.MakePrivate(s.Dir()); err != nil {
		return nil, err
	}
	lock, err := filelock.Take(ctx, string(s)+".lock", filelock.Exclusive)
	if err != nil {
		return nil, err
	}
	r, err := s.Read()
	if err != nil {
		lock.Release()
		return nil, err
	}
	return &Locked{r, s, lock}, nil
}

// Save returns when the record is on the disk.
func (l *Locked) Save() error {
	l.Format = format
	return kind.WriteDurable(string(l.store), l.Record)
}

// Release lets the next one in.
func (l *Locked) Release() { l.lock.Release() }

// Update changes the record and saves it.
func (s Store) Update(ctx context.Context, change func(*Record)) error {
	locked, err := s.Lock(ctx)
	if err != nil {
		return err
	}
	defer locked.Release()
	change(&locked.Record)
	return locked.Save()
}

// Outbox returns an empty directory for the sandbox of a login. release removes it, and lets another login begin.
func (s Store) Outbox() (dir string, release func(), err error) {
	if err := dirs.MakePrivate(s.Dir()); err != nil {
		return "", nil, err
	}
	dir = string(s) + ".outbox"
	lock, err := filelock.Try(dir+".lock", filelock.Exclusive)
	if errors.Is(err, filelock.ErrHeld) {
		return "", nil, fail.New("another login to this profile is under way", "finish that one, or end it")
	} else if err != nil {
		return "", nil, err
	}
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil { // one that was killed leaves it
		lock.Release()
		return "", nil, err
	}
	return dir, func() {
		_ = os.RemoveAll(dir) // the next login or logout tries again
		lock.Release()
	}, nil
}
