package recording

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"lazaret/internal/atomicfile"
	"lazaret/lazaret-launch/internal/filter/screen"
	"lazaret/lazaret-launch/internal/transcript"
)

type fatal interface {
	Helper()
	Fatal(...any)
}

func must(t fatal, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tape is a log behind the filter, as in the keeper, with a window of 4 rows by 20 columns.
type tape struct {
	*Log
	screen screen.Screen
}

func openPath(path string) (*Log, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return Open(file, func(content io.Reader) (*os.File, error) {
		data, err := io.ReadAll(content)
		if err = errors.Join(err, atomicfile.Write(path, data, 0o600)); err != nil {
			return nil, err
		}
		return os.OpenFile(path, os.O_RDWR, 0)
	}, 4, 20)
}

func newTape(t fatal, path string) *tape {
	l, err := openPath(path)
	must(t, err)
	return &tape{Log: l}
}

// print translates newlines as a terminal's line discipline does.
func (t *tape) print(output string) {
	t.Write(t.screen.Filter([]byte(strings.ReplaceAll(output, "\n", "\r\n"))))
}

func text(t fatal, path string, lines int) (text string, skipped bool) {
	var out strings.Builder
	must(t, (&transcript.Reader{Path: path, Out: &out, Tail: lines, Skipped: func() { skipped = true }}).Print())
	return out.String(), skipped
}

func TestWhatATerminalShowedIsReadable(t *testing.T) {
	long := strings.Repeat("word ", 30) + "end\n"
	for name, c := range map[string][2]string{
		"lines":            {"1\n2\n\n3\n4\n5\n6", "1\n2\n\n3\n4\n5\n6\n"},
		"a long line":      {long + long, long + long},
		"a full row":       {strings.Repeat("x", 20) + "\ny\n", strings.Repeat("x", 20) + "\ny\n"},
		"colours":          {"\x1b[1;31mred\x1b[m \x1b]8;;https://a\x1b\\link\x1b]8;;\a\x1b]0;title\a\a\n", "red link\n"},
		"a progress bar":   {"10%\r50%\r\x1b[Kdone\n", "done\n"},
		"tabs":             {"a\tb\tc\td\te\n", "a\tb\tc\td\te\n"},
		"backspace":        {"abx\b \bc\n", "abc\n"},
		"wide and marked":  {"日本語 é e\u0301 ⚠\ufe0f\u00a0x\n", "日本語 é e\u0301 ⚠ x\n"},
		"half overwritten": {"日本\rx\n", "x 本\n"},
		"reordering":       {"a\u202eb\n", `a\u{202e}b` + "\n"},
		"placed words":     {"\x1b[2;3Htwo\x1b[1;1Hone\x1b[3Cmore", "one   more\n  two\n"},
		"redrawn below":    {"kept\nold 1\nold 2\x1b[2K\x1b[A\x1b[2K\x1b[Gnew\n", "kept\nnew\n"},
		"cleared":          {"first\n\x1b[H\x1b[2Jfirst\nsecond\n\x1b[H\x1b[Jthird", "first\nsecond\nthird\n"},
		"a full screen":    {"before\n\x1b[?1049hframe 1\x1b[2J\x1b[Hframe 2\x1b[2J\x1b[?1049lafter", "before\nframe 2\nafter\n"},
		"above a region":   {"\x1b[4;1Hprompt\x1b[1;3r\x1b[3;1H\na\nb\nc\nd", "\n\n\na\nb\nc\nd\nprompt\n"},
		"edits in a row":   {"abcdef\x1b[2G\x1b[2P\x1b[@\x1b[4G\x1b[X-\x1b[2b", "a d---\n"},
		"edits of rows":    {"a\nb\nc\x1b[2;1H\x1b[M\x1b[H\x1b[Ltop\x1b7\x1b[4;1Hz\x1b8!", "top!\na\nc\nz\n"},
		"no wrapping":      {"\x1b[?7l" + strings.Repeat("x", 30) + "y", strings.Repeat("x", 19) + "y\n"},
	} {
		for _, piece := range []int{1, 1000} {
			path := filepath.Join(t.TempDir(), "log")
			l := newTape(t, path)
			for rest := c[0]; rest != ""; rest = rest[min(piece, len(rest)):] {
				l.print(rest[:min(piece, len(rest))])
			}
			running, _ := text(t, path, -1)
			must(t, l.Close())
			if ended, _ := text(t, path, -1); ended != c[1] || running != c[1] {
				t.Errorf("%s, in pieces of %d: got %q and then %q, want %q", name, piece, running, ended, c[1])
			}
		}
	}
}

func TestALogIsPrivateBoundedAndKeepsTheEnd(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	l := newTape(t, path)
	l.Resize(4, 1000)
	for i := range 100 {
		l.print(strings.Repeat(fmt.Sprintf("%0999d\n", i), 100))
	}
	l.print("last words")
	must(t, l.Close())
	info, err := os.Stat(path)
	must(t, err)
	if info.Size() > transcript.MaxSize || info.Mode().Perm() != 0o600 {
		t.Errorf("the log has %d bytes and mode %v", info.Size(), info.Mode())
	}
	all, skipped := text(t, path, -1)
	if !skipped || !strings.HasSuffix(all, "99\nlast words\n") || strings.Index(all, "\n") != 999 {
		t.Errorf("skipped is %v, and the text is %.20q...%q", skipped, all, all[len(all)-20:])
	}
	if last, skipped := text(t, path, 1); last != "last words\n" || skipped {
		t.Errorf("the last line is %q, and skipped is %v", last, skipped)
	}
}

func TestASpinnerTakesNoRoomAndTheNextRunContinues(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	killed := newTape(t, path)
	killed.print("answer\n")
	for i := range 1000 {
		killed.print(fmt.Sprintf("\r\x1b[Kthinking %d", i))
	}
	if killed.Height() != 2 {
		t.Errorf("the height is %d", killed.Height())
	}
	next := newTape(t, path)
	if next.print("again"); !next.Continues() {
		t.Error("the earlier run was not noticed")
	}
	if got, _ := text(t, path, -1); got != "answer\nthinking 999\nagain\n" {
		t.Errorf("got %q", got)
	}
}

func TestAFollowerGetsEachLineOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	rapid.Check(t, func(t *rapid.T) {
		_ = os.Remove(path)
		l := newTape(t, path)
		var out, want strings.Builder
		r := transcript.Reader{Path: path, Out: &out, Tail: -1}
		for _, line := range rapid.SliceOf(rapid.SampledFrom([]string{"a", "b", "", strings.Repeat("long", 30)})).Draw(t, "lines") {
			l.print(line + "\n")
			want.WriteString(line + "\n")
			for range rapid.IntRange(0, 2).Draw(t, "looks") {
				must(t, r.Poll())
			}
		}
		l.print("end")
		must(t, l.Close())
		ended := make(chan struct{})
		close(ended)
		must(t, r.Follow(context.Background(), ended))
		if out.String() != want.String()+"end\n" {
			t.Fatalf("got %q, want %q", out.String(), want.String()+"end\n")
		}
	})
}

func TestANewerLogIsRefusedAndATamperedOneIsEscaped(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	must(t, os.WriteFile(path, append(transcript.Header{}.Encode(), "a\x1b[cb\n"...), 0o600))
	if got, _ := text(t, path, -1); got != `a\x1b[cb`+"\n" {
		t.Errorf("got %q", got)
	}
	must(t, os.WriteFile(path, fmt.Appendf(nil, "lazaret-log %2d %19d %19d\n", 2, 0, 0), 0o600))
	if _, err := openPath(path); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Errorf("got %v", err)
	}
}

func FuzzPage(f *testing.F) {
	for _, seed := range []string{
		"日\x1b[99999@\x1b[2;3r\x1bM\x1b[9L\t\u0301", "\x1b[?1049h\x1b[99;99H\t\t日\x1b[1J\x1bc", "a\x1b[65535b\x1b[9S\x1b[9T",
	} {
		f.Add([]byte(seed), uint8(3), uint8(5))
	}
	f.Fuzz(func(t *testing.T, output []byte, rows, columns uint8) {
		p := newPage(4, 20)
		filtered := new(screen.Screen).Filter(output)
		p.write(filtered)
		p.resize(int(rows), int(columns))
		p.write(filtered)
		if text := transcript.Readable(append(p.settled, p.visible()...)); bytes.ContainsFunc(text, func(r rune) bool {
			return unicode.IsControl(r) && r != '\n' && r != '\t'
		}) {
			t.Fatalf("a control character is in %q", text)
		}
	})
}
