package transcript

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"lazaret/internal/escape"
)

// view is the end of a log at one moment.
type view struct {
	start   int64 // the position of text
	text    []byte
	settled int // how much of text will not change
}

// look reads the log from a position, or from its first kept byte. A write may tear one reading, so it tries for two
// that agree.
func look(path string, from int64) (view, error) {
	file, err := os.Open(path)
	if err != nil {
		return view{}, err
	}
	defer file.Close()
	h, err := ReadHeader(file)
	if errors.Is(err, ErrDamaged) {
		if info, statErr := file.Stat(); statErr == nil && info.Size() == 0 { // it is just being made
			return view{start: from}, nil
		}
		return view{}, fmt.Errorf("%s: %w", path, err)
	} else if err != nil {
		return view{}, err
	}
	v := view{start: min(max(from, h.Dropped), h.Settled)}
	rest := func(position int64) ([]byte, error) {
		return io.ReadAll(io.NewSectionReader(file, h.Offset(position), 2*MaxSize))
	}
	if v.text, err = rest(v.start); err != nil {
		return v, err
	}
	v.settled = min(int(h.Settled-v.start), len(v.text))
	for range rereads {
		window, err := rest(h.Settled)
		if err != nil || bytes.Equal(window, v.text[v.settled:]) {
			return v, err
		}
		v.text = append(v.text[:v.settled], window...)
	}
	return v, nil
}

// Reader prints one log.
type Reader struct {
	Path string
	Out  io.Writer
	// Tail is how many lines from the end to start at. A negative number means all.
	Tail int
	// Skipped is called when text that was asked for is no longer kept.
	Skipped func()

	started  bool
	position int64  // where the text starts that may still change
	shown    []byte // what has been printed from there on
	last     []byte // the window at the previous look
}

// Print writes what is new since the last call.
func (r *Reader) Print() error { return r.print(true) }

// Poll is Print, but leaves the window's last line for later while that is changing.
func (r *Reader) Poll() error { return r.print(!r.started) }

// Follow prints until ended is closed, and then the rest.
func (r *Reader) Follow(ctx context.Context, ended <-chan struct{}) error {
	for {
		if err := r.Poll(); err != nil {
			return err
		}
		select {
		case <-ended:
			return r.Print()
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(followEvery):
		}
	}
}

// print leaves the window's last line for later while that is changing, unless all is set.
func (r *Reader) print(all bool) error {
	v, err := look(r.Path, r.position)
	if err != nil {
		return err
	}
	cut := v.start > r.position
	whole := bytes.LastIndexByte(v.text[:v.settled], '\n') + 1
	text, window := v.text, v.text[whole:]
	if cut {
		r.shown = nil
	}
	fresh := unshown(r.shown, text)
	if !all && !bytes.Equal(window, r.last) {
		shorter := text[:whole+len(withoutLastLine(window))]
		if less := unshown(r.shown, shorter); len(less) < len(fresh) {
			text, fresh = shorter, less
		}
	}
	if cut {
		fresh = WithoutFragment(fresh)
	}
	if !r.started && r.Tail >= 0 {
		end := tail(fresh, r.Tail)
		cut, fresh = cut && len(end) == len(fresh), end
	}
	if cut && r.Skipped != nil {
		r.Skipped()
	}
	r.started, r.position, r.shown, r.last = true, v.start+int64(whole), text[whole:], window
	_, err = r.Out.Write(Readable(fresh))
	return err
}

// unshown is quick for the usual case, in which text has only grown.
func unshown(shown, text []byte) []byte {
	if grown, ok := bytes.CutPrefix(text, shown); ok {
		return grown
	}
	return NewLines(shown, text)
}

func withoutLastLine(text []byte) []byte { return text[:len(text)-len(tail(text, 1))] }

func tail(text []byte, lines int) []byte {
	start := len(text)
	for ; lines > 0 && start > 0; lines-- {
		start = bytes.LastIndexByte(text[:start-1], '\n') + 1
	}
	return text[start:]
}

// Readable escapes all that is not visible text, whatever the file holds. Marks stay, since many scripts need them.
func Readable(untrusted []byte) []byte {
	text := make([]byte, 0, len(untrusted))
	for len(untrusted) > 0 {
		r, size := utf8.DecodeRune(untrusted)
		if r >= ' ' && r <= '~' || r == '\n' || r == '\t' || unicode.IsMark(r) {
			text = append(text, untrusted[:size]...)
		} else {
			text = append(text, escape.Text(string(untrusted[:size]))...)
		}
		untrusted = untrusted[size:]
	}
	return text
}

// NewLines returns the lines of now that before lacks.
func NewLines(before, now []byte) []byte {
	old := slices.Collect(strings.Lines(string(before)))
	var fresh []byte
	for line := range strings.Lines(string(now)) {
		if at := slices.Index(old, line); at >= 0 {
			old = slices.Delete(old, at, at+1)
		} else {
			fresh = append(fresh, line...)
		}
	}
	return fresh
}

// WithoutFragment leaves out the first line, which may have lost its start, unless it is long or the only one.
func WithoutFragment(text []byte) []byte {
	end := bytes.IndexByte(bytes.TrimSuffix(text, []byte{'\n'}), '\n')
	if end >= 0 && end < maxFragment {
		return text[end+1:]
	}
	for len(text) > 0 && !utf8.RuneStart(text[0]) {
		text = text[1:]
	}
	return text
}
