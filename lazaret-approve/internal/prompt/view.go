package prompt

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/rivo/uniseg"

	"lazaret/internal/fail"
)

// frame is a whole screen.
type frame struct {
	lines            []line
	cursorX, cursorY int // -1: hidden

	ticket   *ticket // set if lines[from:to] of its card are in the frame
	from, to int
}

// The rows round a card's body: the title, a blank, the question; and the status and the keys.
const rowsAbove, rowsBelow = 3, 2

func (m *model) view(width, height int, now time.Time) frame {
	f := frame{lines: []line{m.title(width), nil}, cursorX: -1, cursorY: -1}
	t := m.shown()
	switch {
	case width < minColumns || height < minRows:
		if t != nil {
			t.height = 0
		}
		f.lines = []line{{{"Window too small", alarm}}, {{fmt.Sprintf("Needs %dx%d", minColumns, minRows), plain}}}
		return f
	case t == nil:
		f.lines = append(f.lines[:1], m.viewPage(width, height-1, now)...)
		return f
	case t.editor != nil:
		t.height = height - rowsAbove - rowsBelow
		m.viewEditor(&f, t, width)
	default:
		t.height = height - rowsAbove - rowsBelow
		m.viewCard(&f, t, width, now)
		f.lines = addSection(f.lines, height, "Waiting", "Tab: next   W: the whole queue",
			m.queueRows(m.upcoming(), width, now))
	}
	f.lines = addSection(f.lines, height, "Recent", "", m.historyRows(width, height))
	return f
}

// addSection appends a heading and as many of rows as fit in height, or nothing if none does.
func addSection(lines []line, height int, heading, hint string, rows []line) []line {
	room := height - len(lines) - 2
	if room <= 0 || len(rows) == 0 {
		return lines
	}
	lines = append(lines, nil, line{{" " + heading, strong}, {"   " + hint, faint}})
	return append(lines, rows[:min(room, len(rows))]...)
}

func (m *model) title(width int) line {
	right := "Ctrl-C quits "
	switch {
	case m.shown() == nil:
	case len(m.waiting) > 0:
		right = fmt.Sprintf("%d more waiting ", len(m.waiting))
		if width >= roomyColumns {
			right = "T: sandboxes   Tab: next   " + right
		}
	case width >= roomyColumns:
		right = "T: sandboxes   " + right
	}
	return line{{pad(" Lazaret approver", width-len(right)) + right, bar}}
}

func (m *model) historyRows(width, most int) []line {
	var rows []line
	for _, e := range m.history[:min(most, len(m.history))] {
		rows = append(rows, m.entry(e, width))
	}
	return rows
}

func (m *model) viewCard(f *frame, t *ticket, width int, now time.Time) {
	if t.width != width {
		t.width, t.lines, t.top, t.seen = width, m.layOut(t.Fields, width), 0, 0 // new line breaks: count again
		t.required = len(t.lines)
		if t.Remark.Text != "" {
			t.lines = append(t.lines, m.layOut([]Field{t.Remark}, width)...)
		}
	}
	t.top = max(0, min(t.top, len(t.lines)-t.height))
	f.ticket, f.from, f.to = t, t.top, min(t.top+t.height, len(t.lines))

	var notice line
	if t.replaced {
		notice = line{{clip(" The last request was withdrawn. This is another one: read it afresh.", width), alarm}}
	}
	f.lines = append(f.lines[:1], notice, line{{clip(" "+m.show(t.Question), width), strong}})
	f.lines = append(f.lines, t.lines[f.from:f.to]...)

	var status line
	switch below := len(t.lines) - f.to; {
	case !t.read && f.to < t.required:
		const unread = " Space shows more. Approval is off until you have seen it all (%d lines to go)."
		status = line{{clip(fmt.Sprintf(unread, t.required-f.to), width), alarm}}
	case !t.armed(now):
		status = line{{" One moment...", faint}}
	case below > 0 || f.from > 0:
		position := fmt.Sprintf(" Lines %d-%d of %d. Space and the arrow keys scroll.", f.from+1, f.to, len(t.lines))
		status = line{{clip(position, width), faint}}
	}
	f.lines = append(f.lines, status, keys(t.Choices, t.armed(now), width))
}

// keys shows a key that is off as [-], which needs no colour.
func keys(choices []Choice, armed bool, width int) line {
	var row line
	need := 0
	for _, c := range choices {
		need += len(" [A]  ") + len(c.Label)
	}
	for _, c := range choices {
		label := c.Label + " "
		if need > width {
			label = strings.TrimSpace(c.Label[strings.LastIndexByte(c.Label, ' ')+1:])
		}
		if c.Grants && !armed {
			row = append(row, span{" [-] " + label, faint})
		} else {
			row = append(row, span{fmt.Sprintf(" [%c] ", unicode.ToUpper(c.Key)), strong}, span{label, plain})
		}
	}
	return row
}

func (m *model) viewEditor(f *frame, t *ticket, width int) {
	e, room := t.editor, width-labelWidth-1
	rows, used := []string{""}, 0
	var x, y int
	for i := 0; i <= len(e.units); i++ {
		unit := " " // the cell after the text
		if i < len(e.units) {
			unit = m.show(e.units[i])
		}
		cells := uniseg.StringWidth(unit)
		if used+cells > room {
			rows, used = append(rows, ""), 0
		}
		if i == e.cursor {
			x, y = used, len(rows)-1
		}
		rows[len(rows)-1] += unit
		used += cells
	}
	visible := min(len(rows), max(1, t.height/3))
	first := max(0, y-visible+1)
	f.cursorX, f.cursorY = labelWidth+x, rowsAbove+y-first

	var body []line
	label := " Command"
	for _, row := range rows[first : first+visible] {
		body, label = append(body, line{{pad(label, labelWidth), faint}, {row, strong}}), ""
	}
	preview, enter := e.preview, line{{" [Enter] ", strong}, {"Run it ", plain}}
	if e.problem != nil {
		preview, enter = []Field{{"Problem", e.problem.Error(), Warning}}, line{{" [-----] Run it ", faint}}
		if hint := fail.HintOf(e.problem); hint != "" {
			preview = append(preview, Field{"Hint", hint, Prose})
		}
	}
	body = append(body, m.layOut(preview, width)...)
	var status line
	if len(body) > t.height {
		status = line{{fmt.Sprintf(" and %d more lines", len(body)-t.height), faint}}
	}
	f.lines = append(append(f.lines, line{{" Edit the command", strong}}), body[:min(len(body), t.height)]...)
	f.lines = append(f.lines, status, append(enter, span{" [Esc] ", strong}, span{"Go back", plain}))
}

func (m *model) entry(e Entry, width int) line {
	head := fmt.Sprintf("%s  %-10s ", pad(clip(m.show(e.Sandbox), 16), 8), m.show(e.Action))
	room := width - len(" 15:04:05  ") - uniseg.StringWidth(head) - 1
	subject, outcome := m.show(e.Subject), ""
	if e.Outcome != "" {
		outcome = clip("  ("+m.show(e.Outcome)+")", max(room*2/3, room-uniseg.StringWidth(subject)))
	}
	return line{
		{" " + e.time.Format(time.TimeOnly) + "  ", faint},
		{head + clip(subject, room-uniseg.StringWidth(outcome)), plain}, {outcome, faint},
	}
}
