// Package screen stands between a sandbox's output and the user's terminal.
package screen

import "bytes"

const (
	esc = 0x1b
	bel = 0x07

	maxControl = 256       // bytes in a control sequence
	maxOSC     = 256 << 10 // bytes in an operating-system command, such as a clipboard write
	maxHistory = 128 << 10 // bytes kept of each screen for a redraw
)

type state int

const (
	ground   state = iota
	afterC2        // 0xc2 starts the UTF-8 form of a C1 control
	afterEsc       // also after ESC and its intermediate bytes
	inCSI
	inString
	inStringEsc
)

// Screen follows one stream of output. It lets through only whole, well-formed sequences that cannot reach beyond
// the terminal's window, and remembers enough to undo their modes, or to draw them again elsewhere.
type Screen struct {
	// Remember turns on the history behind Redraw.
	Remember bool
	// Level says how much gets through.
	Level Level
	// Alerts counts the bells and notifications so far, and Dropped the sequences that did not get through.
	Alerts, Dropped int

	state   state
	pending []byte // the sequence so far
	modes   modes
	history [2][]byte // of the main and the alternate screen
	out     []byte
}

// Filter returns what is safe to show of untrusted. The result is valid until the next call.
func (s *Screen) Filter(untrusted []byte) []byte {
	s.out = s.out[:0]
	for len(untrusted) > 0 {
		plain := 0
		for s.state == ground && plain < len(untrusted) && !special(untrusted[plain]) {
			plain++
		}
		if plain > 0 {
			s.show(untrusted[:plain], true)
			untrusted = untrusted[plain:]
		} else if s.step(untrusted[0]) {
			untrusted = untrusted[1:]
		}
	}
	return s.out
}

func special(b byte) bool { return b == esc || b == 0xc2 || b == bel || b == 0x05 || b == 0x0e }

// step takes one byte. It returns false if the byte ended a sequence badly and must be read again.
func (s *Screen) step(b byte) (used bool) {
	from := s.state
	s.state = ground
	switch from {
	case ground:
		s.begin(b)
	case afterC2:
		if b >= 0xa0 && b <= 0xbf {
			s.show([]byte{0xc2, b}, true)
		}
		return b >= 0x80 && b <= 0xbf
	case afterEsc, inCSI:
		return s.control(from, b)
	case inString:
		s.text(b)
	case inStringEsc:
		if b != '\\' {
			s.begin(esc)
			return false
		}
		s.endString(esc, b)
	}
	return true
}

func (s *Screen) begin(b byte) {
	switch b {
	case esc:
		s.state, s.pending = afterEsc, append(s.pending[:0], esc)
	case 0xc2:
		s.state = afterC2
	case 0x05: // ENQ makes the terminal type its answerback text
		s.Dropped++
	case bel:
		s.Alerts++
		s.show([]byte{b}, false)
	default:
		s.modes.charset = s.modes.charset || b == 0x0e
		s.show([]byte{b}, true)
	}
}

func (s *Screen) control(from state, b byte) (used bool) {
	if b < ' ' || b > '~' || len(s.pending) >= maxControl {
		return false
	}
	s.pending = append(s.pending, b)
	opening := from == afterEsc && len(s.pending) == 2
	switch {
	case opening && b == '[':
		s.state = inCSI
	case opening && bytes.IndexByte([]byte("]PX^_k"), b) >= 0:
		s.state = inString
	case b < '0', from == inCSI && b < '@':
		s.state = from
	default:
		s.endControl()
	}
	return true
}

func (s *Screen) endControl() {
	sequence := string(s.pending[1:])
	wasAlternate := s.modes.screen()
	verdict := drop
	if s.Level.admitsControl(sequence) {
		verdict = s.modes.follow(sequence)
	}
	if s.modes.screen() > wasAlternate {
		s.history[1] = s.history[1][:0]
	}
	if verdict == drop {
		s.Dropped++
		return
	}
	s.show(s.pending, verdict == draws)
}

func (s *Screen) text(b byte) {
	switch b {
	case bel:
		s.endString(b)
	case esc:
		s.state = inStringEsc
	case '\n', 0x18, 0x1a: // a stray opening must not swallow all later output
	default:
		s.state = inString
		if len(s.pending) < maxOSC {
			s.pending = append(s.pending, b)
		}
	}
}

// endString drops every string but some OSCs. The others carry file transfers, remote control and tmux passthrough.
func (s *Screen) endString(terminator ...byte) {
	payload := string(s.pending[2:])
	wholeOSC := s.pending[1] == ']' && len(s.pending) < maxOSC
	if !wholeOSC || !s.Level.admitsOSC(payload) || !s.modes.allowOSC(payload) {
		s.Dropped++
		return
	}
	if isNotification(payload) {
		s.Alerts++
	}
	s.show(append(s.pending, terminator...), false)
}

// Unfinished returns the start of a sequence that Filter is holding back.
func (s *Screen) Unfinished() []byte {
	switch s.state {
	case ground:
		return nil
	case afterC2:
		return []byte{0xc2}
	case inStringEsc:
		return append(bytes.Clone(s.pending), esc)
	}
	return bytes.Clone(s.pending)
}

// WantsPasteMarks reports whether the program has asked for bracketed paste.
func (s *Screen) WantsPasteMarks() bool { return s.modes.private[bracketedPaste] }

func (s *Screen) show(data []byte, drawn bool) {
	s.out = append(s.out, data...)
	if !s.Remember || !drawn {
		return
	}
	history := &s.history[s.modes.screen()]
	*history = append(*history, data...)
	if len(*history) > 2*maxHistory {
		tail := (*history)[len(*history)-maxHistory:]
		*history = append((*history)[:0], tail[max(0, bytes.IndexAny(tail, "\x1b\n")):]...)
	}
}

// Redraw returns what brings a fresh terminal to this screen's state. It holds no query that a terminal would answer.
func (s *Screen) Redraw() []byte {
	out := append(bytes.Clone(s.history[0]), s.modes.keyboard[0].redo()...)
	if s.modes.screen() == 1 {
		out = append(append(append(out, "\x1b[?1049h"...), s.history[1]...), s.modes.keyboard[1].redo()...)
	}
	return append(out, s.modes.redo()...)
}

// Undo returns what takes a terminal that showed this screen back to its usual modes.
func (s *Screen) Undo() []byte { return []byte(s.modes.undo()) }
