package outcome

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"lazaret/internal/atomicfile"
	"lazaret/internal/fail"
	"lazaret/internal/filelock"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/record"
	"lazaret/policy/ending"
)

// A Folder is the place of one name in one project. It need not exist.
type Folder struct{ dir string }

// Of returns a folder. A name holds no dot.
func Of(stateDir, projectKey, name string) Folder {
	return Folder{filepath.Join(root(stateDir), name+"."+projectKey)}
}

// LogPath is where the output is kept, if the name has ever run in the background.
func (f Folder) LogPath() string { return filepath.Join(f.dir, logFile) }

// TracePath is where the keeper and its helpers leave their traces. The file is empty unless one has crashed.
func (f Folder) TracePath() string { return filepath.Join(f.dir, "trace") }

// keeperCrashed looks for the keeper's own trace among those of its helpers.
func (f Folder) keeperCrashed() bool {
	traces, _ := os.ReadFile(f.TracePath()) // no file, no crash
	return bytes.Contains(traces, []byte("lazaret-launch/internal/keeper."))
}

// Read returns the record, or an error that is fs.ErrNotExist.
func (f Folder) Read() (Record, error) { return f.withJob(f.readLaunch()) }

func (f Folder) readLaunch() (Record, error) {
	r, err := f.load()
	if err != nil || r.HasEnded() {
		return r, err
	}
	lock, err := f.open()
	if err != nil {
		return Record{}, err
	}
	defer lock.Release()
	if lock.Try(filelock.Shared) != nil {
		return r, nil //nolint:nilerr // its keeper lives
	}
	return f.loadUnheld()
}

// Await returns the record once its sandbox has ended, or its task is over, however long that takes.
func (f Folder) Await() (Record, error) {
	if file, err := os.Open(f.RunnerLock()); err == nil {
		runner := filelock.Lock{File: file}
		defer runner.Release()
		if err := runner.Wait(filelock.Shared); err != nil {
			return Record{}, err
		}
		runner.Unlock()
	}
	r, err := f.withJob(f.AwaitLaunch())
	if err == nil && r.Job.IsActive() { // it has been followed up meanwhile
		return f.Await()
	}
	return r, err
}

// AwaitLaunch is Await for one launch, whatever its runner does next.
func (f Folder) AwaitLaunch() (Record, error) {
	lock, err := f.open()
	if err != nil {
		return Record{}, err
	}
	defer lock.Release()
	if err := lock.Wait(filelock.Shared); err != nil {
		return Record{}, err
	}
	return f.loadUnheld()
}

func (f Folder) open() (filelock.Lock, error) {
	dir, err := os.Open(f.dir)
	return filelock.Lock{File: dir}, err
}

// loadUnheld is for a caller that has the lock, and so knows that no keeper does.
func (f Folder) loadUnheld() (Record, error) {
	r, err := f.load()
	if err != nil || r.HasEnded() {
		return r, err
	}
	lastSign := r.Started
	if info, err := os.Stat(f.LogPath()); err == nil && info.ModTime().After(lastSign) {
		lastSign = info.ModTime()
	}
	now := ThisLogin(r.Login.Witness)
	cause := ending.OfLostKeeper(now.Boot == r.Login.Boot, now == r.Login)
	if f.keeperCrashed() {
		cause = ending.Crashed()
	}
	r.End(lastSign, ending.Killed, cause)
	r.Background = true
	_ = f.write(r) // else the next reader works it out again
	return r, nil
}

// write pads the record, so that on a full disk a longer one still fits in its place.
func (f Folder) write(r Record) error {
	const block = 4096
	r.Format = Format
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	data = append(data, bytes.Repeat([]byte{' '}, block-len(data)%block)...)
	path, replace := filepath.Join(f.dir, recordFile), atomicfile.Write
	if r.Background {
		replace = atomicfile.WriteDurable
	}
	if err = replace(path, data, 0o600); err == nil || !r.HasEnded() {
		return err
	}
	r.Notes = nil
	return overwrite(path, r)
}

func overwrite(path string, r Record) error {
	r.Format = Format
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if int64(len(data)) > info.Size() {
		return syscall.ENOSPC
	}
	_, err = file.Write(append(data, bytes.Repeat([]byte{' '}, int(info.Size())-len(data))...))
	return errors.Join(err, file.Sync())
}

// Dir is the folder's path.
func (f Folder) Dir() string { return f.dir }

// WhileEnded calls do, which may move the folder away, unless its sandbox is running.
func (f Folder) WhileEnded(do func() error) error {
	lock, err := f.open()
	if errors.Is(err, fs.ErrNotExist) {
		return do()
	} else if err != nil {
		return err
	}
	defer lock.Release()
	if err := lock.Try(filelock.Shared); err != nil {
		return fmt.Errorf("it is running: %w", err)
	}
	if f.HasRunner() {
		return errors.New("its task is still going on")
	}
	return do()
}

// Names lists the names that have a folder in one project, whether or not its record can be read.
func Names(stateDir, projectKey string) []string {
	var names []string
	entries, _ := os.ReadDir(root(stateDir)) // no directory, no folders
	for _, entry := range entries {
		if name, key, _ := strings.Cut(entry.Name(), "."); key == projectKey {
			names = append(names, name)
		}
	}
	return names
}

// Held is a folder whose lock this process has.
type Held struct {
	Folder
	// Previous is the record of the launch before, if there is one.
	Previous Record

	lock filelock.Lock
}

// Hold makes the folder if need be, and waits for its lock.
func (f Folder) Hold(ctx context.Context) (*Held, error) {
	for {
		if err := dirs.MakePrivate(filepath.Dir(f.dir)); err != nil {
			return nil, err
		}
		lock, err := f.makeAndLock(ctx)
		if errors.Is(err, fs.ErrNotExist) { // another holder has removed it again
			continue
		} else if err != nil {
			return nil, err
		}
		locked, lockedErr := lock.Stat()
		named, namedErr := os.Stat(f.dir)
		if lockedErr != nil || namedErr != nil || !os.SameFile(locked, named) { // it was discarded meanwhile
			lock.Release()
			continue
		}
		previous, err := f.loadUnheld()
		if errors.Is(err, record.ErrNewer) {
			lock.Release()
			return nil, err
		}
		return &Held{Folder: f, Previous: previous, lock: lock}, nil
	}
}

func (f Folder) makeAndLock(ctx context.Context) (filelock.Lock, error) {
	if err := os.Mkdir(f.dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return filelock.Lock{}, fail.Hint(err, "check that the disk has room")
	}
	if err := dirs.CheckPrivate(f.dir); err != nil {
		return filelock.Lock{}, err
	}
	return filelock.Take(ctx, f.dir+"/", filelock.Exclusive) // with the slash, it makes no file in the folder's place
}

// Write replaces the record.
func (h *Held) Write(r Record) error {
	return fail.Hint(h.write(r), "check that the disk has room")
}

// Release tells those who wait that the record is final. A folder that got no record goes.
func (h *Held) Release() {
	_ = os.Remove(h.dir) // only if it is empty
	h.lock.Release()
}

// Reserve returns the first of names that no project has a folder for, and makes its folder.
func Reserve(stateDir, projectKey string, names iter.Seq[string]) (string, error) {
	if err := dirs.MakePrivate(root(stateDir)); err != nil {
		return "", err
	}
	lock, err := filelock.Take(context.Background(), root(stateDir), filelock.Exclusive)
	if err != nil {
		return "", err
	}
	defer lock.Release()
	entries, err := os.ReadDir(root(stateDir))
	if err != nil {
		return "", err
	}
	taken := map[string]bool{}
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry.Name(), ".")
		taken[name] = true
	}
	for name := range names {
		if !taken[name] {
			return name, dirs.MakePrivate(Of(stateDir, projectKey, name).dir)
		}
	}
	return "", fail.New("there is no free name", "give one with --name")
}

// Unreserve gives back a name that no launch has used.
func (f Folder) Unreserve() { _ = os.Remove(f.dir) }

// Login tells one boot, and one life of the run directory, from the next.
type Login struct {
	Boot    string `json:"boot"`
	Witness string `json:"witness"` // a file that is made once in the run directory, and never changed
	Made    int64  `json:"made"`    // when, in nanoseconds
}

// ThisLogin describes the present.
func ThisLogin(witness string) Login {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, the witness still tells
	login := Login{Boot: strings.TrimSpace(string(boot)), Witness: witness}
	if info, err := os.Stat(witness); err == nil {
		login.Made = info.ModTime().UnixNano()
	}
	return login
}
