package inotify

import (
	"errors"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestARenameIsTwoEventsWithOneCookie(t *testing.T) {
	dir := t.TempDir()
	w, err := New()
	if err != nil {
		t.Fatal(err)
	}
	id, err := w.Add(dir, unix.IN_MOVE)
	if err := errors.Join(err, os.WriteFile(dir+"/a", nil, 0o600), os.Rename(dir+"/a", dir+"/a longer name")); err != nil {
		t.Fatal(err)
	}
	events, err := w.Next()
	if err != nil || len(events) != 2 {
		t.Fatal(events, err)
	}
	if want := (Event{id, unix.IN_MOVED_TO, events[0].Cookie, "a longer name"}); events[1] != want {
		t.Error(events)
	}
	w.SetDeadline(time.Now())
	if _, err := w.Next(); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error(err)
	}
	w.Close()
	if _, err := w.Add(dir, unix.IN_MOVE); err == nil {
		t.Error("a closed watcher took a directory")
	}
}
