package prompt

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// model is the screen's state. It does no I/O and reads no clock.
type model struct {
	waiting   []*ticket
	current   *ticket
	history   []Entry
	sandboxes []Sandbox
	refusals  []Refusal // newest first
	ascii     bool      // the terminal cannot show anything else

	page     page // what is shown when no card is
	browsing bool // the user has put the current card aside
	cursor   int  // the selected row of the page
	top      int  // its first row on the screen
	pageRows int
	chosen   func(key string) // takes a refusal that the user wants to allow

	turn     uint64
	lastTurn map[string]uint64 // by queue

	withdrawnAt time.Time
	lastKey     time.Time
	lastStray   time.Time // the last key that was part of some text
	pasting     bool
}

// ticket is a card on its way through the queue.
type ticket struct {
	Card
	answer chan rune // gets exactly one value
	since  time.Time
	showing
}

// showing is what holds for one stay of a card on the screen. A card that comes back must be read again.
type showing struct {
	replaced bool
	armAt    time.Time // zero until the card has been painted
	pressed  Choice    // takes effect at pressAt, unless another key comes first
	pressAt  time.Time
	editor   *editor

	width    int
	lines    []line // for width
	required int    // how many of lines must be seen
	top      int
	height   int
	seen     int // lines[:seen] have all been painted
	read     bool
}

func (m *model) add(t *ticket, now time.Time) {
	t.since = now
	m.waiting = append(m.waiting, t)
	if t.Opened {
		m.goTo(t)
	}
	m.advance(now)
}

// shown is the card on the screen, or nil.
func (m *model) shown() *ticket {
	if m.browsing {
		return nil
	}
	return m.current
}

// putBack returns the current card, unanswered, to the end of the queue.
func (m *model) putBack() {
	if t := m.current; t != nil {
		t.showing = showing{}
		m.current, m.waiting = nil, append(m.waiting, t)
	}
}

// goTo shows t, which is the current card or waits, out of turn.
func (m *model) goTo(t *ticket) {
	m.putBack()
	m.take(t)
	m.browsing = false
}

// skip moves on to the next card without answering this one.
func (m *model) skip(now time.Time) {
	if len(m.waiting) > 0 {
		m.putBack()
		m.advance(now)
	}
}

// browse puts the current card aside for a page.
func (m *model) browse(p page) {
	if m.current != nil {
		m.current.showing, m.browsing = showing{}, true
	}
	if m.page != p {
		m.page, m.cursor, m.top = p, 0, 0
	}
}

// upcoming returns the waiting cards in the order in which they will be shown.
func (m *model) upcoming() []*ticket {
	round, counts := map[*ticket]int{}, map[string]int{}
	for _, t := range m.waiting {
		round[t] = counts[t.Queue]
		counts[t.Queue]++
	}
	return slices.SortedStableFunc(slices.Values(m.waiting), func(a, b *ticket) int {
		return cmp.Or(cmp.Compare(round[a], round[b]), cmp.Compare(m.lastTurn[a.Queue], m.lastTurn[b.Queue]))
	})
}

// advance shows the oldest card of the queue that has waited longest for its turn.
func (m *model) advance(now time.Time) {
	if m.current != nil {
		return
	}
	if len(m.waiting) == 0 {
		m.lastTurn, m.browsing = nil, false
		if m.page == queuePage {
			m.browse(tablePage)
		}
		return
	}
	m.take(m.upcoming()[0])
	m.current.replaced = now.Sub(m.withdrawnAt) < replacedFor
}

// take makes a waiting card the current one, which uses up its queue's turn.
func (m *model) take(t *ticket) {
	m.current = t
	m.waiting = slices.DeleteFunc(m.waiting, func(other *ticket) bool { return other == t })
	if m.lastTurn == nil {
		m.lastTurn = map[string]uint64{}
	}
	m.turn++
	m.lastTurn[t.Queue] = m.turn
}

// withdraw does nothing to a ticket that has been answered.
func (m *model) withdraw(t *ticket, now time.Time) {
	if i := slices.Index(m.waiting, t); i >= 0 {
		m.waiting = slices.Delete(m.waiting, i, i+1)
		t.answer <- Withdrawn
	} else if t == m.current {
		m.withdrawnAt = now
		m.decide(Withdrawn, now)
	}
}

func (m *model) decide(key rune, now time.Time) {
	m.current.answer <- key
	m.current = nil
	m.advance(now)
}

// painted is told what the terminal has just been sent: lines[from:to] of t. It reports whether t is new.
func (t *ticket) painted(from, to int, now time.Time) (first bool) {
	first = t.armAt.IsZero()
	if first && t.replaced {
		t.armAt = now.Add(replacedDelay)
	}
	if from <= t.seen {
		t.seen = max(t.seen, to)
	}
	if first || !t.read && t.seen >= t.required {
		t.disarm(now)
	}
	t.read = t.read || t.seen >= t.required
	return first
}

func (t *ticket) disarm(now time.Time) {
	if until := now.Add(armDelay); until.After(t.armAt) {
		t.armAt = until
	}
}

func (t *ticket) armed(now time.Time) bool { return t.read && t.height > 0 && !now.Before(t.armAt) }

func (m *model) log(e Entry, now time.Time) {
	e.Subject, e.Outcome = shorten(e.Subject), shorten(e.Outcome)
	e.time = now
	m.history = slices.DeleteFunc(m.history, func(old Entry) bool { return e.Key != "" && old.Key == e.Key })
	m.history = slices.Insert(m.history[:min(len(m.history), maxHistory-1)], 0, e)
}

// shorten bounds text of which only one row is ever shown, and lets the rest be collected.
func shorten(text string) string { return strings.Clone(text[:min(len(text), maxHistoryText)]) }
