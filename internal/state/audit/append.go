package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"lazaret/internal/fail"
	"lazaret/internal/filelock"
)

// Writer is an open log of records of type T, which must encode as a JSON object with no "chain" key.
// Any number of processes may append to one log. One Writer is for one goroutine.
type Writer[T any] struct{ file *os.File }

// Append adds one record to the log at path. When it returns nil, the record survives the death of any process.
func Append[T any](path string, record T) error {
	w, err := Open[T](path)
	if err != nil {
		return err
	}
	_, err = w.Append(record)
	return errors.Join(err, w.Close())
}

// Open creates the log and its directory if need be, both private to the user.
func Open[T any](path string) (*Writer[T], error) {
	_ = os.MkdirAll(filepath.Dir(path), 0o700) // if that fails, so does the open
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fail.Hint(fmt.Errorf("cannot open the audit log: %w", err),
			"make its directory writable, and check that the disk has room")
	}
	return &Writer[T]{file}, nil
}

// Close releases the file.
func (w *Writer[T]) Close() error { return w.file.Close() }

// Check reports what would stop an append, short of a full disk.
func (w *Writer[T]) Check() error {
	return w.explain(Locked(w.file, filelock.Shared, func(size int64) error {
		_, _, err := tail(w.file, size)
		return err
	}))
}

// Append adds one record and returns its line. After an error the file is as it was.
func (w *Writer[T]) Append(record T) (line []byte, err error) {
	object, err := encode(record)
	if err != nil {
		return nil, w.explain(err)
	}
	err = Locked(w.file, filelock.Exclusive, func(size int64) error {
		previous, rest, err := tail(w.file, size)
		if err != nil {
			return err
		}
		line = seal(object, previous, rest.gap)
		if _, err = w.file.Write(append(rest.missing, line...)); err != nil {
			// If this fails too, the next append bridges what is left.
			_ = w.file.Truncate(size)
		}
		return fail.Hint(err, "free some space on its disk")
	})
	return line, w.explain(err)
}

func (w *Writer[T]) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot append to the audit log %s: %w", w.file.Name(), err)
}

// Locked calls do with the size of the file, which no writer changes meanwhile.
func Locked(file *os.File, mode filelock.Mode, do func(size int64) error) error {
	lock := filelock.Lock{File: file}
	if err := lock.Wait(mode); err != nil {
		return err
	}
	defer lock.Unlock()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fail.New("it is not a regular file", "name a file: each record needs the hash of the one before it")
	}
	return do(info.Size())
}

// remainder is what follows the last record.
type remainder struct {
	missing []byte // the newline that the file lacks, if it does
	gap     []byte // with that newline
}

// tail finds the last record, reading backwards in growing steps.
func tail(file *os.File, size int64) (Link, remainder, error) {
	for window := int64(4096); ; window *= 4 {
		start := max(0, size-window)
		data := make([]byte, size-start)
		if _, err := file.ReadAt(data, start); err != nil {
			return Link{}, remainder{}, err
		}
		var missing []byte
		if len(data) > 0 && data[len(data)-1] != '\n' {
			missing = []byte{'\n'}
			data = slices.Concat(data, missing)
		}
		// The chain key ends its line, so the window need not reach back to the line's start.
		for end := len(data); end > 0 && len(data)-end <= MaxGap; {
			begin := bytes.LastIndexByte(data[:end-1], '\n') + 1
			link, isRecord, err := LinkOf(data[begin : end-1])
			if isRecord || err != nil {
				return link, remainder{missing, data[end:]}, err
			}
			end = begin
		}
		if start == 0 && tornFirstRecord(data) {
			return Origin(), remainder{missing, data}, nil
		}
		if start == 0 || window > MaxGap {
			return Link{}, remainder{}, fail.New("it holds something other than audit records", "move it aside")
		}
	}
}

// tornFirstRecord tells the start of a log from some other file that was named by mistake.
func tornFirstRecord(data []byte) bool {
	return len(data) == 0 ||
		len(data) <= maxLine && bytes.Count(data, []byte{'\n'}) == 1 && (data[0] == '{' || data[0] == 0) &&
			!json.Valid(data)
}
