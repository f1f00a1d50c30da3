package prompt

import (
	"math"
	"slices"
	"time"
	"unicode"

	"github.com/gdamore/tcell/v2"
)

// Every card takes these keys besides its own. They answer nothing, but like answers they must be pressed alone.
const (
	nextKey    = 'n'
	tableKey   = 't'
	queueKey   = 'w'
	refusedKey = 'l'
)

var (
	navigation = []Choice{{Key: nextKey}, {Key: tableKey}, {Key: queueKey}, {Key: refusedKey}}
	pageOf     = map[rune]page{tableKey: tablePage, queueKey: queuePage, refusedKey: refusedPage}
)

// letter is the key in lower case, or 0 if it is no plain character.
func letter(key *tcell.EventKey) rune {
	if key.Key() != tcell.KeyRune || key.Modifiers()&^tcell.ModShift != 0 {
		return 0
	}
	return unicode.ToLower(key.Rune())
}

func (m *model) paste(start bool, now time.Time) {
	m.pasting, m.lastKey = start, now
	if t := m.current; t != nil && !t.armAt.IsZero() {
		t.pressed = Choice{}
		t.disarm(now)
		if t.editor != nil && !start {
			t.editor.revise(t.Revise)
		}
	}
}

func (m *model) press(key *tcell.EventKey, now time.Time) {
	silence := now.Sub(m.lastKey)
	m.pasting, m.lastKey = m.pasting && silence < pasteLapse, now
	switch t := m.shown(); {
	case t == nil:
		if !m.pasting {
			m.pressOnPage(key, silence >= quietBefore)
		}
	case t.armAt.IsZero(): // not painted yet
	case t.editor != nil:
		m.edit(t, key, now)
	default:
		m.pressOnCard(t, key, silence, now)
	}
}

func (m *model) pressOnCard(t *ticket, key *tcell.EventKey, silence time.Duration, now time.Time) {
	amidTyping := t.pressed.Key != 0 || now.Sub(m.lastStray) < armDelay
	t.pressed = Choice{}
	if m.pasting || t.scroll(key) {
		return
	}
	if key.Key() == tcell.KeyTab && !amidTyping {
		m.skip(now)
		return
	}
	choices := slices.Concat(t.Choices, navigation)
	i := slices.IndexFunc(choices, func(c Choice) bool { return c.Key == letter(key) })
	switch {
	case i < 0 || silence < quietBefore || amidTyping: // someone is typing in the wrong window
		m.lastStray = now
		t.disarm(now)
	case !choices[i].Grants || t.armed(now):
		t.pressed, t.pressAt = choices[i], now.Add(quietAfter)
	}
}

// pressOnPage can grant nothing: at most it brings up a card.
func (m *model) pressOnPage(key *tcell.EventKey, alone bool) {
	if p, ok := pageOf[letter(key)]; ok && alone {
		m.browse(p)
		return
	}
	switch {
	case key.Key() == tcell.KeyTab || letter(key) == nextKey:
		m.browsing = false
	case key.Key() == tcell.KeyEscape && m.page == tablePage:
		m.browsing = false
	case key.Key() == tcell.KeyEscape:
		m.browse(tablePage)
	case key.Key() == tcell.KeyEnter && alone:
		m.openSelected()
	default:
		m.cursor, _ = moved(key, m.cursor, m.pageRows)
	}
}

func (m *model) openSelected() {
	switch queue := m.queue(); {
	case m.page == queuePage && m.cursor < len(queue):
		m.goTo(queue[m.cursor])
	case m.page == refusedPage && m.cursor < len(m.refusals) && m.refusals[m.cursor].Allowable:
		m.chosen(m.refusals[m.cursor].Key)
	}
}

// moved returns the row to which a key leads from row, and false for a key that does not scroll. It leaves it to the
// view to keep that within the last row.
func moved(key *tcell.EventKey, row, pageRows int) (int, bool) {
	switch {
	case key.Key() == tcell.KeyDown:
		row++
	case key.Key() == tcell.KeyUp:
		row--
	case key.Key() == tcell.KeyPgDn || letter(key) == ' ':
		row += pageRows
	case key.Key() == tcell.KeyPgUp:
		row -= pageRows
	case key.Key() == tcell.KeyHome:
		row = 0
	case key.Key() == tcell.KeyEnd:
		row = math.MaxInt32
	default:
		return row, false
	}
	return max(0, row), true
}

func (m *model) edit(t *ticket, key *tcell.EventKey, now time.Time) {
	switch {
	case m.pasting:
		t.editor.insertPasted(key)
	case key.Key() == tcell.KeyEscape:
		t.editor = nil
		t.disarm(now)
	case key.Key() != tcell.KeyEnter:
		t.editor.press(key)
		t.editor.revise(t.Revise)
	case t.editor.stale:
		t.editor.revise(t.Revise)
	case t.editor.problem == nil && t.height > 0:
		m.decide(Edit, now)
	}
}

// actOnLoneKey acts on a key that has been followed by silence.
func (m *model) actOnLoneKey(now time.Time) {
	t := m.current
	if t == nil || t.pressed.Key == 0 || now.Before(t.pressAt) {
		return
	}
	key := t.pressed.Key
	t.pressed = Choice{}
	switch p, isPage := pageOf[key]; {
	case key == Edit:
		t.editor = newEditor(t.Text)
		t.editor.revise(t.Revise)
	case key == nextKey:
		m.skip(now)
	case isPage:
		m.browse(p)
	default:
		m.decide(key, now)
	}
}

// wakeAt is when the passing of time next changes something, or zero for never.
func (m *model) wakeAt(now time.Time) time.Time {
	switch t := m.current; {
	case t != nil && t.pressed.Key != 0:
		return t.pressAt
	case t != nil && t.armAt.After(now):
		return t.armAt
	}
	return time.Time{}
}

// scroll never goes past a line that has not been painted, until all the required ones have.
func (t *ticket) scroll(key *tcell.EventKey) bool {
	top, scrolls := moved(key, t.top, max(1, t.height-1))
	if scrolls && !t.read {
		top = min(top, t.seen)
	}
	t.top = top
	return scrolls
}
