package main

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
)

func TestModesInLettersAreThoseOfChmod(t *testing.T) {
	file := t.TempDir() + "/file"
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, letters := range []string{"+x", "a+rX", "u=rwX,go=rX", "go-rwx", "u+s,g=u", "o=", "ug+w-x", "=r"} {
		for _, mode := range []uint32{0o644, 0o750, 0o400} {
			var want syscall.Stat_t
			if syscall.Chmod(file, mode) != nil || exec.Command("sh", "-c", `umask 0; chmod "$0" "$1"`, letters, file).Run() != nil ||
				syscall.Stat(file, &want) != nil {
				t.Fatal("cannot run chmod")
			}
			if got, err := applyMode(letters, mode, false); got != want.Mode&0o7777 || err != nil {
				t.Errorf("%s on %o: got %o, want %o, %v", letters, mode, got, want.Mode&0o7777, err)
			}
		}
	}
	if _, err := applyMode("u+q", 0, false); err == nil {
		t.Error("u+q was accepted")
	}
}
