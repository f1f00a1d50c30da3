package screen

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"
)

var queries = []string{
	"\x1b[c", "\x1b[>c", "\x1b[6n", "\x1b[?6n", "\x1bZ", "\x1b[>q", "\x1b[?u", "\x1b[?2004$p", "\x1b[18t", "\x1b[x",
	"\x1b]11;?\a", "\x1b]4;1;?\x1b\\", "\x1b]52;c;?\a", "\x1b]99;i=1:p=?;\x1b\\", "\x1bP$qm\x1b\\", "\x05",
	"\x1b[?1004h", "\x1b[?25;1000h", "\x1b[?2048h", "\x1b[?4m", "\x1b[?1;1S",
}

func TestMuteLetsNothingThroughThatGetsAnAnswer(t *testing.T) {
	for _, query := range queries {
		s := Screen{Level: Mute}
		if got := s.Filter([]byte("<" + query + ">")); string(got) != "<>" || s.Dropped != 1 {
			t.Errorf("%q became %q, with %d dropped", query, got, s.Dropped)
		}
	}
	const drawing = "\x1b[1;31mred\x1b[m\x1b(B\x1b[2K\x1b[1A\x1b[?25l\x1b]0;title\a\x1b]8;;https://example.com\x1b\\\r\n"
	if got := (&Screen{Level: Mute}).Filter([]byte(drawing)); string(got) != drawing {
		t.Errorf("%q became %q", drawing, got)
	}
}

func TestNotifications(t *testing.T) {
	for sequence, want := range map[string]struct {
		passes bool
		alerts int
	}{
		"\a":                                    {true, 1},
		"\x1b]0;title\a":                        {true, 0},
		"\x1b]9;done\a":                         {true, 1},
		"\x1b]9;4;1;50\a":                       {true, 0},
		"\x1b]777;notify;a;b\a":                 {true, 1},
		"\x1b]99;;done\x1b\\":                   {true, 1},
		"\x1b]99;i=42:d=0:p=title;Claude\x1b\\": {true, 1},
		"\x1b]99;i=42:d=1:a=focus;\x1b\\":       {true, 1},
		"\x1b]99;i=42:p=?;\x1b\\":               {true, 0},
		"\x1b]99;i=42:a=report;x\x1b\\":         {false, 0},
		"\x1b]99;i=42:c=1;x\x1b\\":              {false, 0},
		"\x1b]99;i=$(x):p=?;\x1b\\":             {false, 0},
		"\x1b]99;p=icon:e=1;AAAA\x1b\\":         {false, 0},
	} {
		var s Screen
		if got := s.Filter([]byte(sequence)); string(got) != when(want.passes, sequence) || s.Alerts != want.alerts {
			t.Errorf("%q became %q, with %d alerts", sequence, got, s.Alerts)
		}
	}
}

func TestPipedTextLosesItsQueriesWhereverItIsCut(t *testing.T) {
	for _, query := range queries {
		input := []byte("é✳\x1b[1m" + query + "£")
		for cut := range len(input) {
			var p Piped
			got := string(p.Filter(input[:cut]))
			if got += string(p.Filter(input[cut:])); got != "é✳\x1b[1m£" || !p.Changed() {
				t.Fatalf("%q, cut at %d, became %q", input, cut, got)
			}
		}
	}
}

func TestPipedBinaryDataIsUnchanged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start := rapid.SampledFrom([]string{"", "name", "name\x1b[", "\xc2", "\x1b]0;x\x1b"}).Draw(t, "start")
		rest := append([]byte{0}, rapid.SliceOf(rapid.Byte()).Draw(t, "rest")...)
		var p Piped
		got := bytes.Clone(p.Filter([]byte(start)))
		got = append(got, p.Filter(rest)...)
		got = append(got, p.Filter([]byte(queries[0]))...)
		if want := start + string(rest) + queries[0]; string(got) != want || p.Changed() {
			t.Fatalf("%q became %q", want, got)
		}
	})
}

func TestTypedInputLosesAnswers(t *testing.T) {
	for input, want := range map[string]string{
		"héllo £\ttab\n":                    "héllo £\ttab\n",
		"\x1b]52;c;YWJj\a\x1b[?1;2cyes\n":   "yes\n",
		"a\x1bP>|tmux 3.3\x1b\\b\n":         "ab\n",
		"a\x9d52;c;YWJj\x9c\n":              "a\n",
		"a\u009d52;c;YWJj\u009c\n":          "a\n",
		"\x1b]52;c;cut short by the line\n": "",
	} {
		if got := new(Typed).Filter([]byte(input)); string(got) != want {
			t.Errorf("%q became %q, want %q", input, got, want)
		}
	}
}

func TestEveryModeIsUndone(t *testing.T) {
	for set, undo := range map[string]string{
		"\x1b[2;5r": "\x1b7\x1b[r\x1b8", "\x1b[>4;2m": "\x1b[>4m", "\x1b=": "\x1b>", "\x1b[4h": "\x1b[4l",
		"\x1b[5 q": "\x1b[0 q", "\x0e": "\x1b(B\x0f", "\x1b]8;;x\a": "\x1b]8;;\x1b\\", "\x1b[1m": "\x1b[m",
		"\x1b[=5u": "\x1b[=0u", "\x1b[=5u\x1b[=5;3u": "", "\x1b[>1u\x1b[<u": "", "\x1b[1m\x1bc": "",
	} {
		var s Screen
		if s.Filter([]byte(set)); string(s.Undo()) != undo {
			t.Errorf("%q is undone by %q, want %q", set, s.Undo(), undo)
		}
	}
}
