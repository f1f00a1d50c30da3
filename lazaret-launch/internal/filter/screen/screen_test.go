package screen

import (
	"bytes"
	"strings"
	"testing"
)

func TestFilter(t *testing.T) {
	for _, harmless := range []string{
		"text é £ ✳\r\n\a", "\x1b[1;38:2::1:2:3m", "\x1b[6n\x1b[c", "\x1b]0;✳ title\a", "\x1b]8;;https://example.com\x1b\\",
		"\x1b]52;c;aGk=\a", "\x1b(0", "\x1b[>1u\x1b[?u", "\x1b]11;?\a",
	} {
		if got := new(Screen).Filter([]byte(harmless)); string(got) != harmless {
			t.Errorf("%q became %q", harmless, got)
		}
	}
	for _, hostile := range []string{
		"\x1b]52;c;?\a", "\x1b]052;c;?\a", "\x1b]5113;ac=send\x1b\\", "\x1bP@kitty-cmd{}\x1b\\", "\x1b_Gt=f;L2V0Yw==\x1b\\",
		"\x1b[21t", "\x1b[021t", "\x05", "\u009d", "\x1b]7;file:///tmp\a", "\x1b[5i", "\x1b%@", "\x1b]0;a\u009cb\a",
	} {
		if got := new(Screen).Filter([]byte("<" + hostile + ">")); string(got) != "<>" {
			t.Errorf("%q became %q", hostile, got)
		}
	}
}

func TestUndoAndRedraw(t *testing.T) {
	s := Screen{Remember: true}
	s.Filter([]byte("before\x1b[6n\x1b[>1u\x1b[?1049h\x1b[>5u\x1b[?25l\x1b[?1000;2004hduring\x1b[?1000l"))
	if got, want := string(s.Undo()), "\x1b[<1u\x1b[?1049l\x1b[<1u\x1b[?25h\x1b[?2004l"; got != want {
		t.Errorf("undo is %q, want %q", got, want)
	}
	if got, want := string(s.Redraw()), "before\x1b[>1u\x1b[?1049hduring\x1b[>5u\x1b[?25l\x1b[?2004h"; got != want {
		t.Errorf("redraw is %q, want %q", got, want)
	}
	s.Filter(bytes.Repeat([]byte("line\n"), maxHistory))
	if size := len(s.Redraw()); size > 2*maxHistory+100 {
		t.Errorf("history grew to %d bytes", size)
	}
}

func TestUndoFollowsWhatTheTerminalGot(t *testing.T) {
	for output, want := range map[string]string{
		"\x1b[?1000h\x1b[?1000;2l": "\x1b[?1000l",
		"\x1b[?1049h\x1b[?1049;2l": "\x1b[?1049l",
		"\x1b[?1049;1000;38h":      "",

		"\x1b[?1000h\x1b[?1000s\x1b[?1000l\x1b[?1000r": "\x1b[?1000l",
		"\x1b[?1049;25r": "\x1b[?25h\x1b[?1049l",
		"\x1b[?1000;2r":  "",
	} {
		var s Screen
		s.Filter([]byte(output))
		if got := string(s.Undo()); got != want {
			t.Errorf("after %q undo is %q, want %q", output, got, want)
		}
	}
	const push = "\x1b[>1u"
	if got := new(Screen).Filter(bytes.Repeat([]byte(push), 2*maxKeyboardPush)); len(got) != maxKeyboardPush*len(push) {
		t.Errorf("%d pushes got through, and undo knows of %d", len(got)/len(push), maxKeyboardPush)
	}
}

func FuzzFilter(f *testing.F) {
	for _, seed := range []string{"\x1b[?1049h\x1b[>1u", "\x1b]52;c;?\a", "\xc2\x1bP\x1b\\\x9d", "\x1b\x1b]0;x\x1b[m", "\x1b[=3;2u\x1b(0"} {
		f.Add([]byte(seed), 3)
	}
	f.Fuzz(func(t *testing.T, input []byte, cut int) {
		whole := string(new(Screen).Filter(input))
		at := int(uint(cut) % uint(len(input)+1))
		s := Screen{Remember: true}
		first := string(s.Filter(input[:at])) // a copy: the next call reuses the buffer
		if split := first + string(s.Filter(input[at:])); split != whole {
			t.Fatalf("a cut at %d changes %q to %q", at, whole, split)
		}
		if again := string(new(Screen).Filter([]byte(whole))); again != whole {
			t.Fatalf("%q is filtered again to %q", whole, again)
		}
		for _, banned := range []string{"\x1bP", "\x1b_", "\x1b[21t", "\x1b]52;c;?", "\u009d", "\u009b"} {
			if strings.Contains(whole+string(s.Redraw()), banned) {
				t.Fatalf("%q got through in %q", banned, whole)
			}
		}
	})
}
