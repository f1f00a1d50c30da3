package recording

import (
	"bytes"
	"unicode"

	"github.com/rivo/uniseg"

	"lazaret/lazaret-launch/internal/transcript"
)

const (
	blank   = ""     // a cell that nothing was written to
	covered = "\x00" // the rest of a wide character or of a tab
	tabStop = 8
)

type row struct {
	cells   []string // no longer than needed
	wrapped bool     // the next row continues its line
}

// A page is the text of a terminal's window. Rows that leave it are settled: nothing can change them any more.
// It knows soft wraps, so a long line stays one line, which is why it is not a general emulator's grid.
type page struct {
	rows        []row
	columns     int
	y, x        int // x equals columns while a wrap is pending
	savedY      int
	savedX      int
	top, bottom int // the scrolling region, both included
	noWrap      bool
	alternate   bool
	lastPrinted rune

	settled      []byte // the caller takes it away
	settledLines int
	openLine     int    // how many bytes are settled of a line that goes on
	lastFrame    []byte // what the window held when it was last cleared
}

func newPage(rows, columns int) *page {
	p := &page{}
	p.resize(rows, columns)
	return p
}

func (p *page) resize(rows, columns int) {
	rows, p.columns = min(max(rows, 1), maxRows), min(max(columns, 2), maxColumns)
	for len(p.rows) > rows {
		if last := len(p.rows) - 1; p.y < last && len(p.rows[last].cells) == 0 {
			p.rows = p.rows[:last]
			continue
		}
		p.settle(p.rows[0])
		p.rows, p.y = p.rows[1:], p.y-1
	}
	p.rows = append(p.rows, make([]row, rows-len(p.rows))...)
	p.top, p.bottom = 0, rows-1
	p.y, p.x = max(p.y, 0), min(p.x, p.columns)
}

func (p *page) moveTo(y, x int) {
	p.y, p.x = min(max(y, 0), len(p.rows)-1), min(max(x, 0), p.columns-1)
}

const ascii = " !\"#$%&'()*+,-./0123456789:;<=>?@ABCDEFGHIJKLMNOPQRSTUVWXYZ[\\]^_`abcdefghijklmnopqrstuvwxyz{|}~"

func (p *page) print(r rune) {
	p.lastPrinted = r
	switch {
	case r >= ' ' && r <= '~':
		p.put(ascii[r-' ':][:1], 1)
	case unicode.Is(unicode.Zs, r):
		p.put(" ", uniseg.StringWidth(string(r)))
	case unicode.In(r, unicode.Variation_Selector, unicode.Join_Control): // they only choose a glyph
	case unicode.IsMark(r) || uniseg.StringWidth(string(r)) == 0:
		p.combine(r)
	default:
		p.put(string(r), min(2, uniseg.StringWidth(string(r))))
	}
}

func (p *page) put(text string, width int) {
	if p.x+width > p.columns {
		if p.noWrap {
			p.x = p.columns - width
		} else {
			p.rows[p.y].wrapped, p.x = true, 0
			p.lineFeed()
		}
	}
	p.set(p.x, text)
	if width > 1 {
		p.set(p.x+1, covered)
	}
	p.x += max(width, 1)
}

func (p *page) set(x int, text string) {
	r := &p.rows[p.y]
	for len(r.cells) <= x {
		r.cells = append(r.cells, blank)
	}
	if r.cells[x] != blank {
		r.uncover(x)
	}
	r.cells[x] = text
}

// uncover turns the wide character or tab that x is part of into blanks.
func (r *row) uncover(x int) {
	for x > 0 && r.cells[x] == covered {
		x--
	}
	r.cells[x] = blank
	for x++; x < len(r.cells) && r.cells[x] == covered; x++ {
		r.cells[x] = blank
	}
}

func (p *page) combine(mark rune) {
	cells := p.rows[p.y].cells
	x := min(p.x, len(cells)) - 1
	for x > 0 && cells[x] == covered {
		x--
	}
	if x >= 0 && len(cells[x]) < maxCell {
		cells[x] += string(mark)
	}
}

// tab keeps the character where it is text, and only moves where it passes over some.
func (p *page) tab() {
	next := min((p.x/tabStop+1)*tabStop, p.columns)
	if p.x < len(p.rows[p.y].cells) {
		p.x = min(next, p.columns-1)
		return
	}
	p.put("\t", 1)
	for next = min((p.x+tabStop-1)/tabStop*tabStop, p.columns); p.x < next; p.x++ {
		p.set(p.x, covered)
	}
}

func (p *page) lineFeed() {
	if p.y == p.bottom {
		p.scrollUp(p.top, 1, p.top == 0)
	} else if p.y < len(p.rows)-1 {
		p.y++
	}
}

// scrollUp takes n rows out at from, and adds empty ones at the bottom of the region.
func (p *page) scrollUp(from, n int, keep bool) {
	region := p.rows[from : p.bottom+1]
	for range min(n, len(region)) {
		gone := region[0]
		if keep {
			p.settle(gone)
		}
		copy(region, region[1:])
		region[len(region)-1] = row{cells: gone.cells[:0]}
	}
}

func (p *page) scrollDown(from, n int) {
	region := p.rows[from : p.bottom+1]
	n = min(n, len(region))
	copy(region[n:], region)
	clear(region[:n])
}

// erase blanks the cells of the cursor's row from one column up to another.
func (p *page) erase(from, to int) {
	r := &p.rows[p.y]
	for x := from; x < min(to, len(r.cells)); x++ {
		r.uncover(x)
	}
	if to >= len(r.cells) {
		r.cells, r.wrapped = r.cells[:min(from, len(r.cells))], false
	}
}

// clearWindow keeps what a terminal's user would have had time to read. A full-screen program clears before each
// frame, so only its last frame is kept. Elsewhere the lines are kept that the frame before did not have.
func (p *page) clearWindow() {
	frame := p.window()
	clear(p.rows)
	if len(frame) == 0 {
		return
	}
	if !p.alternate {
		p.settleText(transcript.NewLines(p.lastFrame, frame))
	}
	p.lastFrame = frame
}

// switchScreen settles the window, so that the text reads in the order in which it was shown.
func (p *page) switchScreen(alternate bool) {
	if alternate == p.alternate {
		return
	}
	p.settleText(p.visible())
	clear(p.rows)
	p.alternate, p.lastFrame = alternate, nil
	p.moveTo(0, 0)
}

// visible is the window or, if a full-screen program has just cleared that, its last frame.
func (p *page) visible() []byte {
	if window := p.window(); len(window) > 0 || !p.alternate {
		return window
	}
	return p.lastFrame
}

// window returns the rows up to the last one with text, as whole lines.
func (p *page) window() []byte {
	var text []byte
	for _, r := range p.rows {
		text = r.appendTo(text)
	}
	if text = bytes.TrimRight(text, "\n"); len(text) == 0 {
		return nil
	}
	return append(text, '\n')
}

// height counts the lines so far. It stays the same while a program draws over what it has drawn.
func (p *page) height() int {
	used := len(p.rows)
	for used > 0 && len(p.rows[used-1].cells) == 0 {
		used--
	}
	return p.settledLines + used
}

const cutMark = " [... the line is cut here ...] "

func (p *page) settle(r row) {
	p.settledLines++
	if r.wrapped && p.openLine >= maxLine {
		return
	}
	before := len(p.settled)
	p.settled = r.appendTo(p.settled)
	p.openLine += len(p.settled) - before
	if !r.wrapped {
		p.openLine = 0
	} else if p.openLine >= maxLine {
		p.settled = append(p.settled, cutMark...)
	}
}

func (p *page) settleText(text []byte) {
	p.openLine = 0
	p.settled = append(p.settled, text...)
	p.settledLines += bytes.Count(text, []byte{'\n'})
}

func (r row) appendTo(text []byte) []byte {
	cells := r.cells
	for !r.wrapped && len(cells) > 0 && (cells[len(cells)-1] == blank || cells[len(cells)-1] == " ") {
		cells = cells[:len(cells)-1]
	}
	for _, cell := range cells {
		switch cell {
		case blank:
			text = append(text, ' ')
		case covered:
		default:
			text = append(text, cell...)
		}
	}
	if r.wrapped {
		return text
	}
	return append(text, '\n')
}
