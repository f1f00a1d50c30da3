package screen

import (
	"bytes"
	"unicode/utf8"
)

// Piped filters output that goes into a pipe and may come out on the user's terminal, as behind tee. While the stream
// is text it loses its queries. From the first sign that it is not, it passes unchanged, so an archive stays whole.
type Piped struct {
	screen  Screen
	binary  bool
	partial []byte // the start of a character, which has already been through screen
}

// Filter returns what to write of untrusted. The result is valid until the next call.
func (p *Piped) Filter(untrusted []byte) []byte {
	if !p.binary && !p.continuesText(untrusted) {
		p.binary, untrusted = true, append(p.screen.Unfinished(), untrusted...)
	}
	if p.binary {
		return untrusted
	}
	p.screen.Level = Mute
	return p.screen.Filter(untrusted)
}

// Unfiltered reports whether the stream has turned out not to be text.
func (p *Piped) Unfiltered() bool { return p.binary }

// Changed reports whether anything has been taken out.
func (p *Piped) Changed() bool { return p.screen.Dropped > 0 || !p.binary && p.screen.state != ground }

func (p *Piped) continuesText(data []byte) bool {
	if len(p.partial) > 0 {
		data = append(p.partial, data...)
	}
	whole := len(data)
	for at := max(0, len(data)-utf8.UTFMax+1); at < len(data); at++ {
		if !utf8.FullRune(data[at:]) {
			whole = at
			break
		}
	}
	p.partial = bytes.Clone(data[whole:])
	return bytes.IndexByte(data, 0) < 0 && utf8.Valid(data[:whole])
}

// Typed filters what is read from a terminal for a command that has only pipes. Whatever a query brings back is a
// control sequence, so without those the command gets only what the user typed.
type Typed struct{ screen Screen }

// Filter takes one read, which is usually a line. The result is valid until the next call.
func (t *Typed) Filter(input []byte) []byte {
	if at := indexC1(input); at >= 0 { // an answer in its 8-bit form
		input = append(input[:at:at], bytes.Repeat([]byte{'\n'}, bytes.Count(input[at:], []byte{'\n'}))...)
	}
	t.screen.Level = TextOnly
	return t.screen.Filter(input)
}

func indexC1(data []byte) int {
	for at := 0; at < len(data); {
		r, size := utf8.DecodeRune(data[at:])
		if r == utf8.RuneError && size == 1 {
			r = rune(data[at])
		}
		if r >= 0x80 && r < 0xa0 {
			return at
		}
		at += size
	}
	return -1
}
