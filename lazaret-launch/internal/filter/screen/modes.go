package screen

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A verdict says what a control sequence does, and so where it may go.
type verdict int

const (
	drop  verdict = iota
	draws         // shown, and repeated in a redraw
	once          // shown now only: a query, or a mode that a redraw sets by itself
)

const (
	maxPrivateModes = 64
	maxKeyboardPush = 16

	bracketedPaste = 2004 // a DEC private mode
)

// modes is what a program has changed that would outlast it.
type modes struct {
	alternate bool
	private   map[int]bool // DEC private modes that are not at their default
	restored  map[int]bool // those that xterm's XTRESTORE has named, whose values only the terminal knows
	keyboard  [2]keyboard  // each screen has its own
	otherKeys string       // xterm's modifyOtherKeys, as the sequence that set it

	keypad, styled, region, insert, cursor, charset, colours, link bool
}

func (m *modes) screen() int {
	if m.alternate {
		return 1
	}
	return 0
}

func onByDefault(mode int) bool { return mode == 7 || mode == 25 } // wrapping, and a visible cursor

func changesParsing(mode int) bool { return mode == 2 || mode == 38 } // VT52 and Tektronix

// follow takes a complete sequence without its ESC.
func (m *modes) follow(sequence string) verdict {
	if csi, ok := strings.CutPrefix(sequence, "["); ok {
		return m.followCSI(csi[:len(csi)-1], csi[len(csi)-1])
	}
	switch {
	case sequence == "=" || sequence == ">":
		m.keypad = sequence == "="
		return once
	case sequence == "c":
		*m = modes{}
		return once
	case sequence == "Z":
		return once
	case sequence[0] == '%' || sequence[0] == ' ': // these would make the terminal read bytes as 8-bit controls
		return drop
	case sequence[0] == '(':
		m.charset = true
	}
	return draws
}

func (m *modes) followCSI(body string, final byte) verdict {
	switch final {
	case 'h', 'l':
		if list, ok := strings.CutPrefix(body, "?"); ok {
			return m.setPrivate(list, final == 'h')
		}
		m.insert = m.insert || body == "4"
	case 'u':
		if body != "" {
			return m.keyboard[m.screen()].follow(body)
		}
	case 'm':
		if strings.HasPrefix(body, ">4") {
			m.otherKeys = "\x1b[" + body + "m"
		}
		if strings.ContainsAny(body, ">?") {
			return once
		}
		m.styled = true
	case 'r':
		if list, ok := strings.CutPrefix(body, "?"); ok {
			return m.restorePrivate(list)
		}
		m.region = true
	case 'q':
		if !strings.HasSuffix(body, " ") {
			return once
		}
		m.cursor = true
	case 't': // sizes and the title stack; the rest move the window, or type its title back as input
		operation, _, _ := strings.Cut(body, ";")
		if slices.Contains([]string{"14", "16", "18", "22", "23"}, operation) {
			return once
		}
		return drop
	case 'i', 'y': // printing, and checksums that read the screen
		return drop
	case 'c', 'n', 'p', 'x', 'w':
		return once
	}
	return draws
}

// setPrivate follows all of the list or none of it, as the terminal will.
func (m *modes) setPrivate(list string, on bool) verdict {
	alternate, private := m.alternate, map[int]bool{}
	maps.Copy(private, m.private)
	for field := range strings.SplitSeq(list, ";") {
		switch mode, err := strconv.Atoi(field); {
		case err != nil, changesParsing(mode):
			return drop
		case mode == 47 || mode == 1047 || mode == 1049:
			alternate = on
		case on == onByDefault(mode):
			delete(private, mode)
		case len(private) >= maxPrivateModes:
			return drop
		default:
			private[mode] = on
		}
	}
	m.alternate, m.private = alternate, private
	return once
}

func (m *modes) restorePrivate(list string) verdict {
	restored := map[int]bool{}
	maps.Copy(restored, m.restored)
	for field := range strings.SplitSeq(list, ";") {
		mode, err := strconv.Atoi(field)
		restored[mode] = !onByDefault(mode)
		if err != nil || changesParsing(mode) || len(restored) > maxPrivateModes {
			return drop
		}
	}
	m.restored = restored
	return once
}

// allowOSC admits titles, colours, links, notifications, prompt marks and clipboard writes.
func (m *modes) allowOSC(payload string) bool {
	if strings.ContainsFunc(payload, unicode.IsControl) {
		return false
	}
	code, rest, _ := strings.Cut(payload, ";")
	switch code {
	case "0", "1", "2", "22", "104", "110", "111", "112", "133":
		return true
	case "9": // numbered forms other than progress (4) name directories or start programs in some terminals
		operation, _, _ := strings.Cut(rest, ";")
		_, err := strconv.Atoi(operation)
		return err != nil || operation == "4"
	case "99":
		return allowKittyNotification(rest)
	case "777":
		return strings.HasPrefix(rest, "notify;")
	case "4", "10", "11", "12":
		m.colours = m.colours || !strings.HasSuffix(rest, "?")
		return true
	case "8":
		m.link = !strings.HasSuffix(rest, ";")
		return true
	case "52":
		return !strings.Contains(rest, "?") // a read would hand over the clipboard
	}
	return false
}

func privateModes(values map[int]bool, flip bool) string {
	var out strings.Builder
	for _, mode := range slices.Sorted(maps.Keys(values)) {
		final := 'l'
		if values[mode] != flip {
			final = 'h'
		}
		fmt.Fprintf(&out, "\x1b[?%d%c", mode, final)
	}
	return out.String()
}

func when(condition bool, sequence string) string {
	if condition {
		return sequence
	}
	return ""
}

func (m *modes) redo() string {
	return privateModes(m.private, false) + m.otherKeys + when(m.keypad, "\x1b=")
}

func (m *modes) undo() string {
	return when(m.region, "\x1b7\x1b[r\x1b8") +
		when(m.alternate, m.keyboard[1].undo()+"\x1b[?1049l") + m.keyboard[0].undo() +
		privateModes(m.private, true) + privateModes(m.restored, true) +
		when(m.otherKeys != "", "\x1b[>4m") +
		when(m.keypad, "\x1b>") +
		when(m.insert, "\x1b[4l") +
		when(m.cursor, "\x1b[0 q") +
		when(m.charset, "\x1b(B\x0f") +
		when(m.link, "\x1b]8;;\x1b\\") +
		when(m.colours, "\x1b]104\x1b\\\x1b]110\x1b\\\x1b]111\x1b\\\x1b]112\x1b\\") +
		when(m.styled, "\x1b[m")
}

// keyboard follows the Kitty keyboard protocol: a stack of flags over a base entry.
type keyboard struct {
	base   int
	pushed []int
}

func (k *keyboard) follow(body string) verdict {
	first, second, _ := strings.Cut(body[1:], ";")
	number, _ := strconv.Atoi(first) // an absent number is zero
	top := &k.base
	if len(k.pushed) > 0 {
		top = &k.pushed[len(k.pushed)-1]
	}
	switch {
	case body[0] == '>' && len(k.pushed) == maxKeyboardPush: // undo would not know of it
		return drop
	case body[0] == '>':
		k.pushed = append(k.pushed, number)
	case body[0] == '<':
		k.pushed = k.pushed[:max(0, len(k.pushed)-max(1, number))]
	case body[0] != '=':
	case second == "2":
		*top |= number
	case second == "3":
		*top &^= number
	default:
		*top = number
	}
	return once
}

func (k *keyboard) redo() string {
	var out strings.Builder
	out.WriteString(when(k.base != 0, fmt.Sprintf("\x1b[=%du", k.base)))
	for _, flags := range k.pushed {
		fmt.Fprintf(&out, "\x1b[>%du", flags)
	}
	return out.String()
}

func (k *keyboard) undo() string {
	return when(len(k.pushed) > 0, fmt.Sprintf("\x1b[<%du", len(k.pushed))) + when(k.base != 0, "\x1b[=0u")
}
