package shadow

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/policy/gitconfig"
)

// Watcher imports when the private refs change, and shares the config anew when the user changes it. It never polls.
type Watcher struct {
	shadow *Shadow
	events *os.File
	fd     int // of events, whose Fd would make it blocking

	mu          sync.Mutex
	refDirs     map[int32]bool
	configFiles map[int32]map[string]bool // names, by watch

	refsChanged, configChanged chan struct{}
}

// Watch makes a Watcher. Close it once Run has returned.
func (s *Shadow) Watch() (*Watcher, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, fail.Hint(os.NewSyscallError("inotify_init", err), "raise the sysctl fs.inotify.max_user_instances")
	}
	return &Watcher{
		shadow: s, events: os.NewFile(uintptr(fd), "inotify"), fd: fd,
		refDirs: map[int32]bool{}, configFiles: map[int32]map[string]bool{},
		refsChanged: make(chan struct{}, 1), configChanged: make(chan struct{}, 1),
	}, nil
}

// Close can take tens of milliseconds in the kernel, so nothing should wait for it.
func (w *Watcher) Close() { _ = w.events.Close() }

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
				watch, err := unix.InotifyAddWatch(w.fd, filepath.Join(w.shadow.gitDir(), dir), events)
				if err == nil && !w.refDirs[int32(watch)] {
					w.refDirs[int32(watch)], grown = true, true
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
		if watch, err := unix.InotifyAddWatch(w.fd, filepath.Dir(file), writeEvents); err == nil {
			if w.configFiles[int32(watch)] == nil {
				w.configFiles[int32(watch)] = map[string]bool{}
			}
			w.configFiles[int32(watch)][filepath.Base(file)] = true
		}
		if info, err := os.Stat(file); err == nil && info.ModTime().After(host.Opened.Add(-pauseTime)) {
			stale = true
		}
	}
	return stale
}

// read ends with Close.
func (w *Watcher) read() {
	buffer := make([]byte, 8<<10)
	for {
		n, err := w.events.Read(buffer)
		if err != nil {
			return
		}
		for rest := buffer[:n]; len(rest) >= unix.SizeofInotifyEvent; {
			watch, mask := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:])
			end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(rest[12:]))
			w.dispatch(watch, mask, string(bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00")))
			rest = rest[end:]
		}
	}
}

func (w *Watcher) dispatch(watch int32, mask uint32, name string) {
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
