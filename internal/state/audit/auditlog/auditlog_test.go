package auditlog

import (
	"bytes"
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/state/audit"
)

type note struct {
	Text string `json:"text"`
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func logOf(t testing.TB, texts ...string) (path string, data []byte) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "new", "audit.jsonl")
	for _, text := range texts {
		must(t, audit.Append(path, note{text}))
	}
	data, err := os.ReadFile(path)
	must(t, err)
	return path, data
}

func textsOf(t *testing.T, path string) (texts []string) {
	t.Helper()
	_, err := Read(path, 0, func(e Entry[note]) error { texts = append(texts, e.Record.Text); return nil })
	must(t, err)
	return texts
}

func TestRecordsComeBackAndTheFileIsPrintable(t *testing.T) {
	want := []string{"a\nb", "\x1b[2J\x7f\u009b\u202e😀", `","chain":{"version":9}}`, strings.Repeat("x", 100_000), "z"}
	path, data := logOf(t, want...)
	if !slices.Equal(textsOf(t, path), want) {
		t.Error("the records differ")
	}
	if i := bytes.IndexFunc(data, func(r rune) bool { return r != '\n' && (r < ' ' || r > '~') }); i >= 0 {
		t.Errorf("byte %d is not printable", i)
	}
	if summary, err := Verify(path); err != nil || summary.Records != 5 || summary.Torn != 0 {
		t.Errorf("%+v, %v", summary, err)
	}
}

func TestParallelWritersLeaveOneChain(t *testing.T) {
	path, _ := logOf(t, "first")
	var writers sync.WaitGroup
	for range 16 {
		writers.Go(func() {
			for range 30 {
				if err := audit.Append(path, note{"x"}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	if summary, err := Verify(path); err != nil || summary.Records != 481 {
		t.Errorf("%+v, %v", summary, err)
	}
}

func TestEveryChangedByteIsNoticedEvenAfterAnAppend(t *testing.T) {
	path, data := logOf(t, "one", "two")
	for i := range len(data) - 1 { // without its last newline, the last line is an unfinished write
		changed := bytes.Clone(data)
		changed[i] ^= 1
		must(t, os.WriteFile(path, changed, 0o600))
		if _, err := Verify(path); err == nil {
			t.Errorf("byte %d changed unnoticed", i)
		}
		if audit.Append(path, note{"three"}) != nil {
			continue
		}
		if summary, err := Verify(path); err == nil && summary.Torn == 0 {
			t.Errorf("an append hid the change of byte %d", i)
		}
	}
}

func TestRemovedAndMovedRecordsAreNoticed(t *testing.T) {
	path, data := logOf(t, "a", "b", "c")
	l := bytes.SplitAfter(data, []byte("\n"))
	for want, lines := range map[string][][]byte{
		":1:": {l[1], l[2]}, ":2:": {l[0], l[2], l[1]}, ":3:": {l[0], l[1], []byte("junk\n"), l[2]}, ":4:": {data, l[2]},
	} {
		must(t, os.WriteFile(path, bytes.Join(lines, nil), 0o600))
		if _, err := Verify(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want line %s, got %v", want, err)
		}
	}
}

func TestATornTailIsKeptAndBridged(t *testing.T) {
	path, data := logOf(t, "one", "two")
	for cut := range data {
		must(t, os.WriteFile(path, data[:cut], 0o600))
		before, err := Verify(path)
		must(t, err)
		must(t, audit.Append(path, note{"after"}))
		after, err := Verify(path)
		now, _ := os.ReadFile(path)
		texts := textsOf(t, path)
		if err != nil || after.Records != before.Records+1 || !bytes.HasPrefix(now, data[:cut]) ||
			uint64(len(texts)) != after.Records || texts[len(texts)-1] != "after" {
			t.Fatalf("cut at %d: %+v, then %+v, %v", cut, before, after, err)
		}
	}
}

func TestAShortWriteLeavesTheFileAsItWas(t *testing.T) {
	path, data := logOf(t, "one")
	var old unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &old))
	signal.Ignore(unix.SIGXFSZ)
	must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1 << 20, Max: old.Max}))
	err := audit.Append(path, note{strings.Repeat("x", 2<<20)})
	must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &old))
	if now, _ := os.ReadFile(path); err == nil || !bytes.Equal(now, data) {
		t.Fatalf("%v, %d bytes", err, len(now))
	}
	must(t, audit.Append(path, note{strings.Repeat("x", 2<<20)}))
}

func TestOtherFilesAndNewerFormatsAreLeftAlone(t *testing.T) {
	path, data := logOf(t, "one")
	for content, want := range map[string]string{
		"my notes": "something other", "{\n}\n": "something other", `{"a":1}`: "something other",
		strings.Replace(string(data), `"version":1`, `"version":2`, 1): "format 2",
	} {
		must(t, os.WriteFile(path, []byte(content), 0o600))
		err := audit.Append(path, note{"x"})
		if now, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), want) || string(now) != content {
			t.Errorf("%q: %v", content, err)
		}
	}
}

func TestFollowSeesNewRecordsAndANewFile(t *testing.T) {
	path, data := logOf(t, "old")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must(t, audit.Append(path, note{"new"}))
	var seen []string
	must(t, Follow(ctx, path, int64(len(data)), func(e Entry[note]) error {
		if seen = append(seen, e.Record.Text); len(seen) == 2 {
			cancel()
			return nil
		}
		must(t, os.Rename(path, path+".1"))
		return audit.Append(path, note{strings.Repeat("long", 500)})
	}))
	if len(seen) != 2 || seen[0] != "new" || len(seen[1]) != 2000 {
		t.Errorf("%.20q", seen)
	}
}

func FuzzLog(f *testing.F) {
	_, data := logOf(f, "one", "two")
	for _, seed := range [][]byte{data, data[:len(data)-9], {}, {0, 0}, []byte(`"chain":{"version":1}}`)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		path := filepath.Join(t.TempDir(), "log")
		must(t, os.WriteFile(path, content, 0o600))
		_, _ = Read(path, 0, func(Entry[note]) error { return nil })
		before, broken := Verify(path)
		if audit.Append(path, note{"x"}) != nil || broken != nil {
			return
		}
		if after, err := Verify(path); err != nil || after.Records != before.Records+1 {
			t.Errorf("an append broke a good log: %+v, then %+v, %v", before, after, err)
		}
	})
}
