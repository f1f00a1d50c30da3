package client

import (
	"os"
	"path/filepath"
	"testing"

	"lazaret/lazaret-launch/internal/terminal"
)

func TestTerminfoIsFoundOnlyByAPlainName(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TERMINFO", dir)
	path := filepath.Join(dir, terminal.TerminfoName("made-up"))
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte("\x1a\x01entry"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := Terminfo("made-up"); string(got) != "\x1a\x01entry" {
		t.Errorf("got %q", got)
	}
	if got := Terminfo("../m/made-up"); got != nil {
		t.Errorf("a path was followed to %q", got)
	}
}

func TestDetachKey(t *testing.T) {
	key, err := ParseDetachKey("")
	if err != nil {
		t.Fatal(err)
	}
	for input, want := range map[string]int{
		"ab\x1c": 2, "\x1b[92;5u": 0, "x\x1b[92:124;69:1u": 1, "\x1b[27;5;92~": 0,
		"\x10\x11": -1, "\x1b[92;5:3u": -1, "\x1b[92u": -1, "\x1b[200~\x1c\x1b[201~": -1,
	} {
		if got := key.Index([]byte(input)); got != want {
			t.Errorf("Index(%q) = %d, want %d", input, got, want)
		}
	}
	if _, err := ParseDetachKey("ctrl-m"); err == nil {
		t.Error("Enter was accepted as the detach key")
	}
}
