package projectfile

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyWhatWasAgreedIsReturned(t *testing.T) {
	s := Store{StateDir: t.TempDir(), Root: t.TempDir()}
	expect := func(root, text, want string) {
		t.Helper()
		must(t, os.WriteFile(filepath.Join(root, "f"), []byte(text), 0o644))
		got, err := ReadText(root, "f")
		if file, _ := (Store{s.StateDir, root}).Judge(File{Name: "f", Text: got}); err == nil && !file.IsAgreed() {
			err = file.Refusal()
		}
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
	expect(s.Root, "", "f is not trusted")
	expect(s.Root, "a\nb\n", "f is not trusted")
	must(t, s.Agree(File{Name: "f", Text: "a\nb\n", Committed: true}))
	expect(s.Root, "a\nb\n", "f is not trusted")
	must(t, s.Agree(File{Name: "f", Text: "a\nb\n"}))
	expect(s.Root, "a\nb\n", "a\nb\n")
	expect(s.Root, "\ufeffa\r\nb\r\n", "a\nb\n")
	expect(s.Root, "a\nb \n", "f has changed since you trusted it")
	expect(s.Root, "a\nb\r", "f:2: the line holds a bare carriage return")
	expect(s.Root, "\xff\xfea\x00", "f:1: the file is not plain UTF-8")
	expect(t.TempDir(), "a\nb\n", "f is not trusted")
	if had, err := s.Revoke(); !had || err != nil {
		t.Error(had, err)
	}
	expect(s.Root, "a\nb\n", "f is not trusted")
}

func TestNothingOutsideTheProjectIsRead(t *testing.T) {
	root, outside := t.TempDir(), filepath.Join(t.TempDir(), "private")
	must(t, os.WriteFile(outside, []byte("private"), 0o644))
	must(t, os.Symlink(outside, root+"/link"))
	must(t, syscall.Mkfifo(root+"/fifo", 0o644))
	must(t, os.WriteFile(root+"/large", []byte(strings.Repeat("a", MaxSize+1)), 0o644))
	for _, name := range []string{"link", "fifo", "large", "missing", "../002/private"} {
		if text, err := ReadText(root, name); err == nil {
			t.Errorf("%s: read %.20q", name, text)
		}
	}
}
