package shadow

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/inotify"
	"lazaret/policy/gitconfig"
)

// Watcher imports when the private refs change, and shares the config anew when the user changes it. It never polls.
type Watcher struct {
	shadow *Shadow
	events *inotify.Watcher

	mu          sync.Mutex
	refDirs     map[inotify.ID]bool
	configFiles map[inotify.ID]map[string]bool // names, by watch

	refsChanged, configChanged chan struct{}
}

// Watch makes a Watcher. Close it once Run has returned.
func (s *Shadow) Watch() (*Watcher, error) {
	events, err := inotify.New()
	if err != nil {
		return nil, err
	}
	return &Watcher{
		shadow: s, events: events,
		refDirs: map[inotify.ID]bool{}, configFiles: map[inotify.ID]map[string]bool{},
		refsChanged: make(chan struct{}, 1), configChanged: make(chan struct{}, 1),
	}, nil
}

// Close can take tens of milliseconds in the kernel, so nothing should wait for it.
func (w *Watcher) Close() { w.events.Close() }

// Run works until ctx ends. share is given each new config.
func (w *Watcher) Run(ctx context.Context, prefix []string, share func(name string, data []byte) error) {
	go w.read()
	var group sync.WaitGroup
	group.Go(func() { w.followConfig(ctx, share) })
	w.watchRefs()
	if w.shadow.Behind() { // work that a crash left
		_ = w.shadow.Import(ctx, prefix, true) // the last import tries again, and reports
	}
	for awaitChange(ctx, w.refsChanged) {
		w.watchRefs()
		w.shadow.AwaitRelease(ctx)
		if errors.Is(w.shadow.Import(ctx, prefix, false), ErrHeld) {
			signal(w.refsChanged)
		} else if w.shadow.ImportFailed() && pause(ctx) { // it may have met a lock, or a gc inside
			_ = w.shadow.Import(ctx, prefix, false)
		}
	}
	group.Wait()
}

func (w *Watcher) followConfig(ctx context.Context, share func(name string, data []byte) error) {
	if w.watchConfig(w.shadow.top.Load().Config) {
		signal(w.configChanged)
	}
	for awaitChange(ctx, w.configChanged) {
		// While the user's file is half edited, the sandbox keeps the last good copy.
		host := w.shadow.top.Load()
		if entries, err := host.ReadConfig(ctx); err == nil {
			w.watchConfig(entries)
			_ = share(ConfigName, []byte(w.shadow.agentsConfig(host, entries)))
		}
	}
}

func awaitChange(ctx context.Context, changed chan struct{}) bool {
	select {
	case <-ctx.Done():
		return false
	case <-changed:
	}
	alive := pause(ctx)
	select {
	case <-changed:
	default:
	}
	return alive
}

func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pauseTime):
		return true
	}
}

func signal(changed chan struct{}) {
	select {
	case changed <- struct{}{}:
	default:
	}
}

const writeEvents = unix.IN_CLOSE_WRITE | unix.IN_MOVED_TO | unix.IN_MOVED_FROM | unix.IN_DELETE | unix.IN_ONLYDIR

// watchRefs goes round until it finds no new directory, since one may be made before its parent is watched.
func (w *Watcher) watchRefs() {
	for grown := true; grown; {
		grown = false
		for _, r := range w.shadow.Repos {
			p, _ := r.readPrivate(w.shadow.git)
			w.mu.Lock()
			for _, dir := range p.dirs {
				if len(w.refDirs) >= maxWatched {
					break
				}
				const events = writeEvents | unix.IN_CREATE | unix.IN_DONT_FOLLOW
				watch, err := w.events.Add(filepath.Join(w.shadow.gitDir(), dir), events)
				if err == nil && !w.refDirs[watch] {
					w.refDirs[watch], grown = true, true
				}
			}
			w.mu.Unlock()
		}
	}
}

// watchConfig watches the directories of the config's files, since git replaces a file to change it.
// It reports whether one of them is newer than the repository's reading.
func (w *Watcher) watchConfig(entries []gitconfig.Entry) (stale bool) {
	host, home := w.shadow.top.Load(), os.Getenv("HOME")
	w.mu.Lock()
	defer w.mu.Unlock()
	files := gitconfig.Paths(entries, host.Top, home).Configs
	for _, file := range append(files, home+"/.gitconfig", host.GitDir+"/config.worktree") {
		if resolved, err := filepath.EvalSymlinks(file); err == nil {
			file = resolved
		}
		if watch, err := w.events.Add(filepath.Dir(file), writeEvents); err == nil {
			if w.configFiles[watch] == nil {
				w.configFiles[watch] = map[string]bool{}
			}
			w.configFiles[watch][filepath.Base(file)] = true
		}
		if info, err := os.Stat(file); err == nil && info.ModTime().After(host.Opened.Add(-pauseTime)) {
			stale = true
		}
	}
	return stale
}

// read ends with Close.
func (w *Watcher) read() {
	for {
		events, err := w.events.Next()
		if err != nil {
			return
		}
		for _, event := range events {
			w.dispatch(event.ID, event.Mask, event.Name)
		}
	}
}

func (w *Watcher) dispatch(watch inotify.ID, mask uint32, name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	lost := mask&unix.IN_Q_OVERFLOW != 0
	if lost || w.configFiles[watch][name] {
		signal(w.configChanged)
	}
	if lost || w.refDirs[watch] && !strings.HasSuffix(name, ".lock") && name != "index" {
		signal(w.refsChanged)
	}
	if mask&unix.IN_IGNORED != 0 {
		delete(w.refDirs, watch)
	}
}
