package runsc

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lazaret/internal/fail"
)

// runscIn makes a directory with a runsc that runs script.
func runscIn(t *testing.T, script string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "runsc"), []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestTheNewestRunscIsUsed(t *testing.T) {
	ancient := runscIn(t, "echo runsc version 0.0~20240729.0")
	good := runscIn(t, "echo runsc version v0.0.0-20260224225140-573d5e7127a8")
	twin := runscIn(t, "echo runsc version release-20260224.0")
	newer := runscIn(t, "echo runsc version release-20260810.0")
	undated := runscIn(t, "echo runsc version VERSION_MISSING")
	broken := runscIn(t, "echo no such library >&2; exit 1")
	for _, c := range []struct {
		dirs          []string
		want, refusal string
	}{
		{dirs: []string{good, ancient, newer}, want: newer},
		{dirs: []string{newer, good}, want: newer},
		{dirs: []string{good, twin}, want: good},
		{dirs: []string{undated, good}, want: good},
		{dirs: []string{ancient, undated}, want: undated},
		{dirs: []string{broken, t.TempDir(), good}, want: good},
		{dirs: []string{ancient, broken}, refusal: "is gVisor 20240729, and Lazaret needs 20260224"},
		{dirs: []string{broken}, refusal: "no such library"},
		{dirs: []string{t.TempDir()}, refusal: "not installed"},
	} {
		got, err := newestIn(t.Context(), c.dirs, t.TempDir())
		if c.refusal == "" && (err != nil || filepath.Dir(got.Path) != c.want) {
			t.Errorf("%v: got %v, %v", c.dirs, got, err)
		}
		if c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal) || fail.HintOf(err) != Get) {
			t.Errorf("%v: got %v, want %q", c.dirs, err, c.refusal)
		}
	}
}

func TestCopiesRunAgainOnlyWhenOneChanges(t *testing.T) {
	calls, cache := filepath.Join(t.TempDir(), "calls"), t.TempDir()
	dirs := []string{runscIn(t, "echo >>"+calls+"; echo 20260224")}
	for range 2 {
		if got, err := newestIn(t.Context(), dirs, cache); err != nil || got.Release != 20260224 {
			t.Fatal(got, err)
		}
	}
	if count, _ := os.ReadFile(calls); len(count) != 1 {
		t.Errorf("it ran %d times", len(count))
	}
	if got, _ := newestIn(t.Context(), append(dirs, runscIn(t, "echo 20270101")), cache); got.Release != 20270101 {
		t.Errorf("a new copy was missed: %v", got)
	}
}
