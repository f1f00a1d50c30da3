package undo

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"lazaret/internal/atomicfile"
	"lazaret/internal/filelock"
	"lazaret/lazaret-launch/internal/workspace/filetree"
)

// format 2 added the checksums and the shields.
const format = 2

// Store is the directory of one project's saves. No sandbox can reach it.
//
//	saves/NUMBER             see encode
//	saves/NUMBER.of-NAME     empty: it says whose the save is even if that is damaged
//	saves/NUMBER.changed     the paths that its sandbox changed, each ended by a NUL
//	saves/NUMBER.unfinished  empty: the undo that made it has not been reported as done
//	copies/ID                a file's bytes, or a symlink's target, shared by every save that has them
type Store string

// StoreOf returns the store of the project with this key.
func StoreOf(dataRoot, key string) Store { return Store(filepath.Join(dataRoot, ".undo", key)) }

func (s Store) savesDir() string          { return filepath.Join(string(s), "saves") }
func (s Store) copiesDir() string         { return filepath.Join(string(s), "copies") }
func (s Store) saveFile(n int) string     { return filepath.Join(s.savesDir(), strconv.Itoa(n)) }
func (s Store) copyFile(id string) string { return filepath.Join(s.copiesDir(), id) }

func (s Store) lock(ctx context.Context) (filelock.Lock, error) {
	if err := errors.Join(os.MkdirAll(s.savesDir(), 0o700), os.MkdirAll(s.copiesDir(), 0o700)); err != nil {
		return filelock.Lock{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, storeWait,
		errors.New("an undo in this project is waiting for its answer, or a launch is still saving"))
	defer cancel()
	return filelock.Take(ctx, string(s), filelock.Exclusive)
}

// numbers lists the saves, newest first.
func (s Store) numbers() []int {
	var numbers []int
	entries, _ := os.ReadDir(s.savesDir()) // no directory, no saves
	for _, entry := range entries {
		if n, err := strconv.Atoi(entry.Name()); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	slices.Reverse(numbers)
	return numbers
}

// Read returns a whole save.
func (s Store) Read(number int) (*Save, error) {
	save := &Save{}
	_, err := s.decode(number, save)
	return save, err
}

// List returns the saves of a name, or with "" of every name, newest first. A damaged save that could be the name's
// is among them, and so is one of a newer format: Read refuses those, where an older one would be taken for the last.
func (s Store) List(name string) []Summary {
	var list []Summary
	for _, number := range s.numbers() {
		summary, _ := s.decode(number, nil)
		if name == "" || summary.Name == name || summary.Name == "" {
			list = append(list, summary)
		}
	}
	return list
}

// Names lists the sandboxes that have saves.
func (s Store) Names() []string {
	names := map[string]bool{}
	for _, summary := range s.List("") {
		names[summary.Name] = true
	}
	delete(names, "")
	return slices.Sorted(maps.Keys(names))
}

// ErrNoSave says that a name has never been launched in place, or that its saves have been forgotten.
var ErrNoSave = errors.New("nothing is saved")

// LastLaunch returns the save of the last in-place launch of name.
func (s Store) LastLaunch(name string) (*Save, error) {
	for _, summary := range s.List(name) {
		if !summary.ByUndo {
			return s.Read(summary.Number)
		}
	}
	return nil, ErrNoSave
}

// newest returns the project's last save, or an empty one. It only spares work.
func (s Store) newest() *Save {
	if numbers := s.numbers(); len(numbers) > 0 {
		if save, err := s.Read(numbers[0]); err == nil {
			return save
		}
	}
	return &Save{}
}

// write returns once the save and its copies would survive a loss of power.
func (s Store) write(save *Save) error {
	var flushed time.Time // every copy that is older than the last save
	save.Number = 1
	if numbers := s.numbers(); len(numbers) > 0 {
		last, _ := filetree.StatPath(s.saveFile(numbers[0]))
		save.Number, flushed = numbers[0]+1, time.Unix(0, last.Modified)
	}
	s.remove(save.Number) // a killed write may have left its marks
	data, err := save.encode()
	if err == nil {
		err = errors.Join(s.flushCopies(save.copyIDs(), flushed), s.mark(save.Number, ownerMark+save.Name, ""))
	}
	if err == nil && save.ByUndo {
		err = s.mark(save.Number, unfinishedMark, "")
	}
	if err == nil {
		err = atomicfile.WriteDurable(s.saveFile(save.Number), data, 0o600)
	}
	if err != nil || save.Number > 1 {
		return err
	}
	parent := filepath.Dir(string(s))
	return errors.Join(atomicfile.Flush(string(s)), atomicfile.Flush(parent), atomicfile.Flush(filepath.Dir(parent)))
}

func (s Store) flushCopies(ids []string, since time.Time) error {
	var fresh []string
	for _, id := range ids {
		if stamp, _ := filetree.StatPath(s.copyFile(id)); stamp.Exists() && !stamp.OlderThan(since) {
			fresh = append(fresh, s.copyFile(id))
		}
	}
	if len(fresh) > maxFlushed {
		return atomicfile.FlushDisk(s.copiesDir())
	}
	if len(fresh) > 0 {
		fresh = append(fresh, s.copiesDir())
	}
	var group errgroup.Group // flushes that overlap share one commit of the file system's journal
	for _, path := range fresh {
		group.Go(func() error { return atomicfile.Flush(path) })
	}
	return group.Wait()
}

// The endings of the files beside a save.
const (
	ownerMark      = ".of-"
	changedMark    = ".changed"
	unfinishedMark = ".unfinished"
)

func (s Store) mark(number int, ending, content string) error {
	return atomicfile.Write(s.saveFile(number)+ending, []byte(content), 0o600)
}

// marks lists the endings of the files beside a save.
func (s Store) marks(number int) []string {
	var endings []string
	entries, _ := os.ReadDir(s.savesDir()) // no directory, no marks
	for _, entry := range entries {
		if rest, ok := strings.CutPrefix(entry.Name(), strconv.Itoa(number)+"."); ok {
			endings = append(endings, "."+rest)
		}
	}
	return endings
}

// remove ignores failures: what stays only takes room.
func (s Store) remove(number int) {
	for _, ending := range append([]string{""}, s.marks(number)...) {
		_ = os.Remove(s.saveFile(number) + ending)
	}
}

// Forget removes the saves of a name.
func (s Store) Forget(ctx context.Context, name string) error {
	lock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Release()
	defer s.prune()
	for _, summary := range s.List(name) {
		err = errors.Join(err, os.Remove(s.saveFile(summary.Number)))
		s.remove(summary.Number)
	}
	return err
}

// prune removes the saves beyond the bounds, the copies that none needs, and what a killed save left. A damaged save
// stays, and with it every copy that is old enough to be its own.
func (s Store) prune() {
	needed, count, launched := map[string]bool{}, map[string]int{}, map[string]bool{}
	var damagedAt int64
	for _, number := range s.numbers() {
		summary, err := s.decode(number, nil)
		if summary.Format > format {
			return
		}
		count[summary.Name]++
		isLastLaunch := !summary.ByUndo && !launched[summary.Name]
		isSpare := !isLastLaunch && (count[summary.Name] > maxSaves || time.Since(summary.Time) > maxAge)
		if err == nil && isSpare {
			_, err = s.Read(number)
		}
		switch {
		case err != nil:
			stamp, _ := filetree.StatPath(s.saveFile(number))
			damagedAt = max(damagedAt, stamp.Changed)
			count[summary.Name]--
		case isSpare:
			s.remove(number)
		default:
			launched[summary.Name] = launched[summary.Name] || isLastLaunch
			for _, id := range summary.copies {
				needed[id] = true
			}
		}
	}
	litter, _ := filepath.Glob(filepath.Join(s.savesDir(), ".new-*"))
	copies, _ := os.ReadDir(s.copiesDir())
	for _, entry := range copies {
		if needed[entry.Name()] {
			continue
		}
		if stamp, _ := filetree.StatPath(s.copyFile(entry.Name())); stamp.Modified > damagedAt {
			litter = append(litter, s.copyFile(entry.Name()))
		}
	}
	for _, file := range litter {
		_ = os.Remove(file)
	}
}

// holds checks the size too, since a loss of power can leave a copy short.
func (s Store) holds(id string, size int64) bool {
	stamp, err := filetree.StatPath(s.copyFile(id))
	return err == nil && stamp.Size == size
}

// add copies content into the store. The name comes from the copy, so it is right even if the file is being written.
func (s Store) add(content io.Reader, limit int64) (id string, size int64, err error) {
	file, err := os.CreateTemp(s.copiesDir(), ".new-*")
	if err != nil {
		return "", 0, err
	}
	err = clone(file, content, limit)
	if err == nil {
		size, err = file.Seek(0, io.SeekEnd)
	}
	if err == nil {
		id, err = filetree.ObjectID(filetree.SHA256, "blob", size, io.NewSectionReader(file, 0, size))
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return "", 0, err // prune takes the file away
	}
	return id, size, os.Rename(file.Name(), s.copyFile(id))
}

// clone shares the blocks of a file where the file system can, and else copies them.
func clone(to *os.File, from io.Reader, limit int64) error {
	if source, ok := from.(*os.File); ok && unix.IoctlFileClone(int(to.Fd()), int(source.Fd())) == nil {
		return nil
	}
	_, err := io.Copy(to, io.LimitReader(from, limit))
	return err
}

func (s Store) hasHeads(number int, heads map[string]string) bool {
	summary, err := s.decode(number, nil)
	return err == nil && maps.Equal(summary.Heads, heads)
}
