package recording

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	esc = 0x1b
	bel = 0x07
)

// write follows output that screen.Screen has filtered, in which every sequence is whole. It returns the start of
// a character that the next write completes.
func (p *page) write(filtered []byte) (rest []byte) {
	for len(filtered) > 0 {
		size := 1
		switch b := filtered[0]; {
		case b == esc:
			size = p.sequence(filtered)
		case b < ' ' || b == 0x7f:
			p.control(b)
		case !utf8.FullRune(filtered):
			return filtered
		default:
			var r rune
			r, size = utf8.DecodeRune(filtered)
			p.print(r)
		}
		filtered = filtered[size:]
	}
	return nil
}

func (p *page) control(b byte) {
	switch b {
	case '\n', '\v', '\f':
		p.lineFeed()
	case '\r':
		p.x = 0
	case '\b':
		p.moveTo(p.y, p.x-1)
	case '\t':
		p.tab()
	}
}

// sequence obeys the sequence that data starts with, and returns its length.
func (p *page) sequence(data []byte) int {
	if bytes.HasPrefix(data, []byte{esc, ']'}) { // it ends at a bell, or at a sequence of its own
		if end := bytes.IndexAny(data[1:], string([]byte{bel, esc})); end >= 0 {
			return end + 1
		}
		return len(data)
	}
	start, firstFinal := 1, byte('0')
	isCSI := bytes.HasPrefix(data, []byte{esc, '['})
	if isCSI {
		start, firstFinal = 2, '@'
	}
	end := slices.IndexFunc(data[start:], func(b byte) bool { return b >= firstFinal })
	switch {
	case end < 0:
		return len(data)
	case isCSI:
		p.csi(string(data[start:start+end]), data[start+end])
	case end == 0:
		p.escape(data[start])
	}
	return start + end + 1
}

func (p *page) escape(final byte) {
	switch final {
	case '7':
		p.savedY, p.savedX = p.y, p.x
	case '8':
		p.moveTo(p.savedY, p.savedX)
	case 'D':
		p.lineFeed()
	case 'E':
		p.x = 0
		p.lineFeed()
	case 'M':
		if p.y == p.top {
			p.scrollDown(p.top, 1)
		} else {
			p.moveTo(p.y-1, p.x)
		}
	case 'c':
		p.switchScreen(false)
		p.clearWindow()
		p.top, p.bottom, p.noWrap = 0, len(p.rows)-1, false
		p.moveTo(0, 0)
	}
}

// parameter returns one number of a sequence, or 0 if it is absent.
func parameter(body string, index int) int {
	for range index {
		_, body, _ = strings.Cut(body, ";")
	}
	field, _, _ := strings.Cut(body, ";")
	number, _ := strconv.ParseUint(field, 10, 16) // too large gives the largest
	return int(number)
}

func (p *page) csi(body string, final byte) {
	if modes, private := strings.CutPrefix(body, "?"); private && (final == 'h' || final == 'l') {
		p.setModes(modes, final == 'h')
	}
	if final == 'm' || strings.Trim(body, "0123456789;") != "" {
		return
	}
	first, second := parameter(body, 0), parameter(body, 1)
	p.move(final, first, second)
	p.edit(final, first)
}

func (p *page) setModes(modes string, on bool) {
	for mode := range strings.SplitSeq(modes, ";") {
		switch mode {
		case "7":
			p.noWrap = !on
		case "47", "1047", "1049":
			p.switchScreen(on)
		}
	}
}

func (p *page) move(final byte, first, second int) {
	n := max(first, 1)
	switch final {
	case 'A':
		p.moveTo(p.y-n, p.x)
	case 'B', 'e':
		p.moveTo(p.y+n, p.x)
	case 'C', 'a':
		p.moveTo(p.y, p.x+n)
	case 'D':
		p.moveTo(p.y, p.x-n)
	case 'E':
		p.moveTo(p.y+n, 0)
	case 'F':
		p.moveTo(p.y-n, 0)
	case 'G', '`':
		p.moveTo(p.y, n-1)
	case 'd':
		p.moveTo(n-1, p.x)
	case 'H', 'f':
		p.moveTo(n-1, second-1)
	case 's':
		p.escape('7')
	case 'u':
		p.escape('8')
	case 'r':
		if second == 0 || second > len(p.rows) {
			second = len(p.rows)
		}
		if n < second {
			p.top, p.bottom = n-1, second-1
			p.moveTo(0, 0)
		}
	}
}

func (p *page) edit(final byte, first int) {
	n, r := min(max(first, 1), maxColumns), &p.rows[p.y]
	inRegion, inText := p.y >= p.top && p.y <= p.bottom, p.x < len(r.cells)
	switch {
	case final == 'J':
		p.eraseInWindow(first)
	case final == 'K':
		p.eraseInRow(first)
	case final == 'X':
		p.erase(p.x, p.x+n)
	case final == 'P' && inText:
		r.cells = slices.Delete(r.cells, p.x, min(p.x+n, len(r.cells)))
	case final == '@' && inText:
		r.cells = slices.Insert(r.cells, p.x, make([]string, n)...)
		r.cells = r.cells[:min(len(r.cells), p.columns)]
	case final == 'L' && inRegion:
		p.scrollDown(p.y, n)
	case final == 'M' && inRegion:
		p.scrollUp(p.y, n, false)
	case final == 'S':
		p.scrollUp(p.top, n, p.top == 0)
	case final == 'T':
		p.scrollDown(p.top, n)
	case final == 'b' && p.lastPrinted != 0:
		for range min(n, p.columns) {
			p.print(p.lastPrinted)
		}
	}
}

// The parameters of the sequences that erase.
const (
	toEnd     = 0
	fromStart = 1
	whole     = 2
)

func (p *page) eraseInRow(part int) {
	switch part {
	case toEnd:
		p.erase(p.x, maxColumns)
	case fromStart:
		p.erase(0, p.x+1)
	case whole:
		p.erase(0, maxColumns)
	}
}

func (p *page) eraseInWindow(part int) {
	switch {
	case part == whole, part == toEnd && p.y == 0 && p.x == 0:
		p.clearWindow()
	case part == toEnd:
		p.eraseInRow(toEnd)
		clear(p.rows[p.y+1:])
	case part == fromStart:
		p.eraseInRow(fromStart)
		clear(p.rows[:p.y])
	}
}
