// Package recording follows a terminal's output, and writes what it showed as a log of package transcript.
package recording

import (
	"bytes"
	"errors"
	"io"
	"os"

	"lazaret/lazaret-launch/internal/transcript"
)

// Log writes one sandbox's output. It is not safe for concurrent use.
type Log struct {
	replace Replacer
	file    *os.File
	header  transcript.Header
	size    int64 // of the file
	page    *page
	partial []byte // the start of a character
}

// A Replacer puts a new file with this content in the log's place, in one step, and returns it open.
type Replacer func(content io.Reader) (*os.File, error)

// Open continues the log in file, or starts it, for a terminal of this size. It takes over file.
func Open(file *os.File, replace Replacer, rows, columns int) (_ *Log, err error) {
	l := &Log{replace: replace, file: file, page: newPage(rows, columns)}
	if l.header, err = transcript.ReadHeader(file); errors.Is(err, transcript.ErrDamaged) {
		l.header, err = transcript.Header{}, nil
	}
	if err == nil {
		l.size, err = file.Seek(0, io.SeekEnd)
	}
	if err == nil { // the window of an earlier run stays as it is
		l.header.Settled = l.header.Dropped + max(0, l.size-transcript.HeaderSize)
		err = l.store()
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return l, nil
}

// Continues reports whether the log holds text of an earlier run.
func (l *Log) Continues() bool { return l.header.Settled > 0 }

// Write takes output that screen.Screen has filtered. What a full disk refuses is tried again with the next write.
func (l *Log) Write(filtered []byte) {
	if len(l.partial) > 0 {
		filtered = append(l.partial, filtered...)
	}
	const slice = 4 << 10 // a few bytes can ask for a window's worth of text
	for len(filtered) > 0 {
		end := len(filtered)
		if end > slice {
			if next := bytes.Index(filtered[slice:], []byte{esc, '['}); next >= 0 {
				end = slice + next
			}
		}
		l.partial = bytes.Clone(l.page.write(filtered[:end]))
		filtered = filtered[end:]
		if len(filtered) == 0 || len(l.page.settled) > keptLog/4 {
			_ = l.store() // the next one makes up for a failure, and Close reports the last
		}
	}
}

// Resize follows a change of the terminal's size.
func (l *Log) Resize(rows, columns int) { l.page.resize(rows, columns) }

// Height counts the lines of this run. It does not grow while a program draws over what it has drawn.
func (l *Log) Height() int { return l.page.height() }

// store writes the lines that have left the window, and the window after them.
func (l *Log) store() error {
	p := l.page
	if len(p.settled) > keptLog { // the disk has been full for long
		p.settled = append(p.settled[:0], lastLines(p.settled, keptLog/2)...)
	}
	text, at := append(p.settled, p.visible()...), l.header.Offset(l.header.Settled)
	if _, err := l.file.WriteAt(text, at); err != nil {
		return err
	}
	l.header.Settled += int64(len(p.settled))
	p.settled = text[:0]
	end := at + int64(len(text))
	if end < l.size {
		if err := l.file.Truncate(end); err != nil {
			return err
		}
	}
	l.size = end
	if _, err := l.file.WriteAt(l.header.Encode(), 0); err != nil || l.size <= transcript.MaxSize {
		return err
	}
	return l.shorten()
}

// shorten replaces the file with one that has only its end.
func (l *Log) shorten() error {
	from := max(transcript.HeaderSize, min(l.size-keptLog, l.header.Offset(l.header.Settled)))
	end := io.NewSectionReader(l.file, from, l.size-from)
	shorter := transcript.Header{Dropped: l.header.Dropped + from - transcript.HeaderSize, Settled: l.header.Settled}
	file, err := l.replace(io.MultiReader(bytes.NewReader(shorter.Encode()), end))
	if err != nil {
		return err
	}
	_ = l.file.Close()
	l.file, l.header, l.size = file, shorter, transcript.HeaderSize+end.Size()
	return nil
}

// Close writes the log through to the disk. Its error says that some output is missing.
func (l *Log) Close() error {
	p := l.page
	p.settleText(p.visible())
	clear(p.rows)
	p.lastFrame = nil
	err := l.store()
	if err != nil && len(p.settled) > 0 {
		l.keepEnd()
	}
	return errors.Join(err, l.file.Sync(), l.file.Close())
}

// keepEnd gives the room that the log already has on a full disk to the last lines.
func (l *Log) keepEnd() {
	const block = 4096
	size, err := l.file.Seek(0, io.SeekEnd)
	if err != nil {
		return
	}
	text := lastLines(l.page.settled, int(max(size, block))-transcript.HeaderSize)
	end := l.header.Settled + int64(len(l.page.settled))
	data := append(transcript.Header{Dropped: end - int64(len(text)), Settled: end}.Encode(), text...)
	if _, err := l.file.WriteAt(data, 0); err == nil {
		_ = l.file.Truncate(int64(len(data)))
	}
}

// lastLines returns at most size bytes from the end of text, from the start of a line if there is one.
func lastLines(text []byte, size int) []byte {
	if len(text) <= size {
		return text
	}
	return transcript.WithoutFragment(text[len(text)-size:])
}
