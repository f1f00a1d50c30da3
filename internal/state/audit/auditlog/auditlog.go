// Package auditlog reads and verifies what package audit writes.
package auditlog

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/filelock"
	"lazaret/internal/state/audit"
)

const followInterval = 200 * time.Millisecond

// Entry is one record as read back.
type Entry[T any] struct {
	Record T
	Link   audit.Link
	Line   []byte // as stored, without the newline; valid until the callback returns
}

// Read calls each for every record from offset on, and returns the offset at which to go on. A missing log is empty.
// It passes over damaged lines and checks no hash: that is Verify's job.
func Read[T any](path string, offset int64, each func(Entry[T]) error) (int64, error) {
	err := scan(path, offset, func(line []byte, whole bool) error {
		if !whole {
			return nil
		}
		offset += int64(len(line)) + 1
		link, isRecord, err := audit.LinkOf(line)
		if err != nil {
			return fmt.Errorf("cannot read %s: %w", path, err)
		}
		entry := Entry[T]{Link: link, Line: line}
		if readable := isRecord && json.Unmarshal(line, &entry.Record) == nil; !readable {
			return nil
		}
		return each(entry)
	})
	return offset, err
}

// Follow is Read that waits for more until ctx ends. It starts over when the log is replaced or cut.
func Follow[T any](ctx context.Context, path string, offset int64, each func(Entry[T]) error) error {
	ticker := time.NewTicker(followInterval)
	defer ticker.Stop()
	var before fs.FileInfo
	for {
		now, err := os.Stat(path)
		if err != nil || now.Size() < offset || before != nil && !os.SameFile(before, now) {
			offset = 0
		}
		before = now
		if offset, err = Read(path, offset, each); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

// Summary describes an unbroken chain.
type Summary struct {
	Records uint64
	Torn    int    // places where a write never finished
	Head    string // the last hash; note it elsewhere to be able to detect a cut
}

// Verify checks the whole chain. The error names the first line that breaks it. A missing log is empty.
func Verify(path string) (Summary, error) {
	previous, number, torn := audit.Origin(), 0, 0
	var gap []byte
	broken := func(line int, why string) error {
		return fail.New(fmt.Sprintf("%s:%d: the chain is broken: %s", path, line, why),
			"the log was edited or damaged; keep a copy, then move it aside to start a new chain")
	}
	gapLine, terminated := 0, false
	err := scan(path, 0, func(line []byte, whole bool) error {
		number++
		terminated = whole
		link, isRecord, err := audit.LinkOf(line)
		switch {
		case err != nil:
			return fmt.Errorf("cannot read %s: %w", path, err)
		case !isRecord:
			if len(gap) == 0 {
				gapLine = number
				torn++
			}
			if gap = append(append(gap, line...), '\n'); len(gap) > audit.MaxGap {
				return broken(gapLine, "this line is not a record")
			}
			return nil
		case len(gap) > 0 && link.Gap != len(gap):
			return broken(gapLine, "this line is not a record")
		case !link.Seals(gap, line):
			return broken(number, "this record does not match its hash")
		case link.Prev != previous.Hash || link.Seq != previous.Seq+1:
			return broken(number, fmt.Sprintf("record %d stands where record %d belongs, or follows a different one",
				link.Seq, previous.Seq+1))
		}
		previous, gap = link, nil
		return nil
	})
	// An unfinished write lacks its newline. Whole lines that no record covers were put there some other way.
	if err == nil && len(gap) > 0 && terminated {
		err = broken(gapLine, "this line is not a record")
	}
	return Summary{Records: previous.Seq, Torn: torn, Head: previous.Hash}, err
}

// scan calls each for the lines that the log had when scan began. It holds no lock meanwhile, so a slow reader
// never delays a writer.
func scan(path string, offset int64, each func(line []byte, whole bool) error) error {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	var left int64
	err = audit.Locked(file, filelock.Shared, func(size int64) error {
		left = max(0, size-offset)
		return nil
	})
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", path, err)
	}
	lines := bufio.NewScanner(io.NewSectionReader(file, offset, left))
	lines.Buffer(nil, audit.MaxGap)
	lines.Split(splitAfterNewline)
	for lines.Scan() {
		line := lines.Bytes()
		whole := line[len(line)-1] == '\n'
		if whole {
			line = line[:len(line)-1]
		}
		if err := each(line, whole); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("cannot read %s: %w", path, err)
	}
	return nil
}

// splitAfterNewline is bufio.ScanLines without its habit of dropping a carriage return.
func splitAfterNewline(data []byte, atEOF bool) (int, []byte, error) {
	if end := bytes.IndexByte(data, '\n') + 1; end > 0 {
		return end, data[:end], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}
