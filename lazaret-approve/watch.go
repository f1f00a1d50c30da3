package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/inotify"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/presence"
)

// watch holds this user's one approver's place on the run directory, and hears of every change of a manifest there.
type watch struct {
	runDir  string
	inotify *inotify.Watcher
	claim   *os.File
}

func newWatch(runDir string) (*watch, error) {
	events, err := inotify.New()
	if err != nil {
		return nil, cannotWatch(runDir, err)
	}
	w := &watch{runDir: runDir, inotify: events}
	// The run directory may be removed and made again, as by a cleaner of /tmp.
	if _, err := events.Add(filepath.Dir(runDir), unix.IN_CREATE); err != nil {
		return nil, cannotWatch(runDir, err)
	}
	return w, w.establish()
}

func cannotWatch(runDir string, err error) error {
	return fail.Hint(fmt.Errorf("cannot watch %s for sandboxes: %w", runDir, err),
		"close some programs that watch files, or raise fs.inotify.max_user_instances and max_user_watches")
}

// establish watches before it claims, because a keeper that sees the claim waits to be dialled.
func (w *watch) establish() error {
	if err := dirs.MakePrivate(w.runDir); err != nil {
		return err
	}
	if _, err := w.inotify.Add(w.runDir, unix.IN_MOVED_TO|unix.IN_DELETE); err != nil {
		return cannotWatch(w.runDir, err)
	}
	claim, err := presence.Claim(w.runDir)
	if err == nil {
		_ = w.claim.Close()
		w.claim = claim
	}
	return err
}

// run calls changed now and after each event, until close.
func (w *watch) run(changed func()) error {
	for {
		if now, err := os.Stat(w.runDir); err == nil {
			if held, err := w.claim.Stat(); err != nil || !os.SameFile(now, held) {
				if err := w.establish(); err != nil {
					return err
				}
			}
		}
		changed()
		if _, err := w.inotify.Next(); err != nil {
			_ = w.claim.Close()
			if errors.Is(err, os.ErrClosed) {
				return nil
			}
			return err
		}
	}
}

func (w *watch) close() { w.inotify.Close() }
