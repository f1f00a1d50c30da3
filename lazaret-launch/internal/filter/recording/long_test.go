package recording

import (
	"path/filepath"
	"strings"
	"testing"

	"lazaret/lazaret-launch/internal/transcript"
)

func TestALineThatIsTooLongIsCut(t *testing.T) {
	long := "START" + strings.Repeat("x", transcript.MaxSize+1000) + "END\r\n"
	for count, want := range map[int][]string{
		1: {"before\nSTARTxxx", "x" + cutMark, "END\nafter\n"},
		3: {"xEND\nSTARTxxx", "x" + cutMark, "END\nafter\n"}, // the log has lost the start of an earlier one
	} {
		path := filepath.Join(t.TempDir(), "log")
		log, err := openPath(path)
		if err != nil {
			t.Fatal(err)
		}
		for text := "before\r\n" + strings.Repeat(long, count) + "after\r\n"; text != ""; {
			n := min(len(text), 32<<10)
			log.Write([]byte(text[:n]))
			text = text[n:]
		}
		var out strings.Builder
		if err := log.Close(); err != nil {
			t.Fatal(err)
		}
		if err := (&transcript.Reader{Path: path, Out: &out, Tail: -1}).Print(); err != nil {
			t.Fatal(err)
		}
		for _, part := range want {
			if !strings.Contains(out.String(), part) {
				t.Errorf("%d long lines: %q is not in %.60q, of %d bytes", count, part, out.String(), out.Len())
			}
		}
	}
}
