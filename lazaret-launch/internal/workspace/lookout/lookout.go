// Package lookout watches the user's directory while a sandbox works on it in place. A mount covers one file, not a
// name, so whatever appears after the launch is open to the sandbox. For a file that is to be hidden, for a socket and
// for a protected path that was replaced, the lookout raises an alarm. The sandbox may be quicker than that.
package lookout

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/escape"
	"lazaret/internal/inotify"
	"lazaret/lazaret-launch/internal/hidden"
	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/hide"
)

const (
	dirEvents = unix.IN_CREATE | unix.IN_MOVE
	// settledAge tells a file that was merely renamed from an editor's draft, which is renamed as soon as it is
	// written.
	settledAge = 2 * time.Second
)

// Lookout is one project's watch. Call Begin, Start, Stop and Close in that order; any but Close may be left out.
type Lookout struct {
	tree    filetree.Tree
	events  *inotify.Watcher
	hidden  *hidden.Set
	covered map[string]string // the identity of each file that a mount covers
	held    map[string]string // the identity of each path that a mount protects
	unseen  []string          // where the sandbox sees something else
	running sync.WaitGroup

	noteRepository func(name string)

	lastMove uint32 // the cookie of the last rename from a watched directory
	gitlinks Gitlinks
	gitDirs  []inotify.ID

	mu      sync.Mutex
	watched map[inotify.ID]string // directories, and files that may yet get a secret
	own     map[string]string     // the names of the likely secrets that a sandbox made, by identity
	raised  map[string]bool       // identities
	alarms  []string              // not yet passed on
}

// arrival is how an entry came to be looked at.
type arrival int

const (
	wasThere arrival = iota // since before the watch, so only its name is looked at
	made
	movedWithin // from another place that the sandbox can see
)

// Mounts says what the launch has done in the project, by names relative to its top.
type Mounts struct {
	Covered []string // hidden files and sockets
	Held    []string // protected in any way
	Unseen  []string // the sandbox has a directory of its own there
}

// New notes what the mounts lie on. noteRepository gets each entry that may make a repository: a .git or a HEAD.
func New(top string, set *hidden.Set, mounts Mounts, noteRepository func(name string)) (*Lookout, error) {
	l := &Lookout{
		hidden: set, unseen: mounts.Unseen, noteRepository: noteRepository,
		covered: map[string]string{}, held: map[string]string{},
		watched: map[inotify.ID]string{}, own: map[string]string{}, raised: map[string]bool{},
	}
	for _, name := range mounts.Held {
		if identity := hostiledir.Identity(filepath.Join(top, name)); identity != hostiledir.Absent {
			l.held[name] = identity
		}
	}
	for _, name := range mounts.Covered {
		l.covered[name] = hostiledir.Identity(filepath.Join(top, name))
		delete(l.held, name)
	}
	var err error
	if l.tree, err = filetree.Open(top); err != nil {
		return nil, err
	}
	if l.events, err = inotify.New(); err != nil {
		l.tree.Close()
		return nil, fmt.Errorf("cannot watch the project for new secrets: %w", err)
	}
	return l, nil
}

// Begin returns once every directory is watched.
func (l *Lookout) Begin() error { return l.enter(".", wasThere) }

// Start passes each alarm to suspend, until Stop. It returns at once.
func (l *Lookout) Start(suspend func(why string)) {
	l.running.Go(func() {
		for {
			for _, why := range l.alarms {
				suspend(why)
			}
			l.alarms = nil
			events, err := l.events.Next()
			if err != nil {
				return
			}
			l.handleAll(events)
		}
	})
}

// Stop ends the alarms. Call it while gVisor lives, which is when the last files can still be told to be its own.
func (l *Lookout) Stop() {
	l.events.SetDeadline(time.Now())
	l.running.Wait()
	l.handleAll(l.events.Queued())
}

// Close remembers the likely secrets that are the sandbox's own work, so that the next launch does not hide them.
func (l *Lookout) Close() {
	l.Stop()
	go l.events.Close()
	maps.DeleteFunc(l.own, func(identity, name string) bool { return l.identity(name) != identity })
	_ = l.hidden.RememberOwn(l.tree, slices.Collect(maps.Values(l.own))) // otherwise they are hidden
	l.tree.Close()
}

func (l *Lookout) handleAll(events []inotify.Event) {
	if slices.ContainsFunc(events, l.isIndex) {
		l.checkGitlinks()
	}
	for _, event := range events {
		if event.Mask&unix.IN_MOVED_FROM != 0 {
			l.lastMove = event.Cookie
		} else if err := l.handle(event); err != nil {
			l.raiseBlind(err)
		}
	}
}

func (l *Lookout) handle(event inotify.Event) error {
	dir, isWatched := l.watched[event.ID]
	switch {
	case event.Mask&unix.IN_Q_OVERFLOW != 0:
		return l.enter(".", made)
	case event.Mask&unix.IN_IGNORED != 0 || !isWatched:
		delete(l.watched, event.ID)
		return nil
	}
	how := made
	if event.Mask&unix.IN_MOVED_TO != 0 && event.Cookie == l.lastMove {
		how = movedWithin
	}
	name := path.Join(dir, event.Name)
	if isDir := l.look(name, how); isDir {
		return l.enter(name, how)
	}
	return nil
}

// enter watches a directory and those below it, and looks at what they hold already.
func (l *Lookout) enter(dir string, how arrival) error {
	var failure error
	walk := filetree.Walk{}
	walk.Opened = func(f *filetree.Folder) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if err := l.watch(uintptr(f.FD), f.Path, dirEvents); err != nil {
			failure = err
		}
	}
	walk.Visit = func(f *filetree.Folder) (below []string) {
		for _, entry := range f.Entries {
			name := f.Join(entry.Name())
			isDir := entry.IsDir() && l.isOpen(name)
			isTelling := entry.Type() == fs.ModeSocket || l.covered[name] != "" || mayMakeRepository(name)
			if how != wasThere || isTelling || l.hidden.MayWithhold(name) {
				l.mu.Lock()
				isDir = l.look(name, how)
				l.mu.Unlock()
			}
			if isDir {
				below = append(below, entry.Name())
			}
		}
		return below
	}
	walk.Run(l.tree, dir) // the survey and the exit scan report what cannot be read
	if failure != nil {
		return fmt.Errorf("cannot watch the project: %w", failure)
	}
	return nil
}

func (l *Lookout) watch(fd uintptr, name string, mask uint32) error {
	id, err := l.events.AddOpen(fd, mask)
	if err == nil {
		l.watched[id] = name
	}
	return err
}

// isOpen reports whether a directory is to be watched. Installed packages would take most of the user's watches.
func (l *Lookout) isOpen(name string) bool {
	base := path.Base(name)
	return !slices.Contains(l.unseen, name) && !hide.HoldsPackages(base) && !strings.EqualFold(base, ".git")
}

func mayMakeRepository(name string) bool {
	base := path.Base(name)
	return strings.EqualFold(base, ".git") || strings.EqualFold(base, "HEAD")
}

// identity returns hostiledir.Absent for what has gone again.
func (l *Lookout) identity(name string) string {
	identity := hostiledir.Absent
	_ = l.tree.InParent("stat", name, func(dir int, base string) error {
		identity = hostiledir.IdentityAt(dir, base)
		return nil
	})
	return identity
}

// look judges one entry, and reports whether it is a directory to enter.
func (l *Lookout) look(name string, how arrival) bool {
	stamp, err := l.tree.Stat(name)
	identity := l.identity(name)
	shown := escape.Text(name)
	if mayMakeRepository(name) {
		l.noteRepository(name)
	}
	if was := l.held[name]; was != "" && identity != was && identity != hostiledir.Absent {
		delete(l.held, name)
		l.raise("held "+name, shown+" was replaced on your machine, and only a new launch protects it again")
	}
	switch {
	case err != nil || identity == l.covered[name] || slices.Contains(l.unseen, name):
	case l.hidden.HasIdentity(identity):
		l.raise(identity, "a hidden file got the name "+shown+" on your machine, and only a new launch hides that")
	case stamp.Mode&unix.S_IFMT == unix.S_IFSOCK: // gVisor keeps a sandbox's own sockets to itself
		l.raise(identity, "the socket "+shown+" appeared on your machine, and only a new launch covers it")
	case stamp.IsDir():
		return l.isOpen(name)
	case stamp.IsRegular() && (l.covered[name] != "" || l.hidden.MayWithhold(name)):
		l.judge(name, identity, stamp, how)
	}
	return false
}

// judge deals with a file that has a telling name.
func (l *Lookout) judge(name, identity string, stamp filetree.Stamp, how arrival) {
	wasReadable := how == movedWithin && time.Since(time.Unix(0, stamp.Modified)) > settledAge
	shown := escape.Text(name)
	switch {
	case l.raised[identity]:
	case l.own[identity] != "" || wasReadable || how != wasThere && isWrittenBySandbox(l.tree, name):
		l.own[identity] = name
	case l.covered[name] != "":
		l.raise(identity, shown+" was replaced on your machine, and only a new launch hides the new file")
	default:
		l.watchContent(name) // first, so that no write falls between the two
		if l.hidden.Withholds(l.tree, name) {
			l.raise(identity, shown+" appeared on your machine, and only a new launch hides it")
		}
	}
}

// watchContent is for a file that is harmless so far, such as a .pem with no private key in it.
func (l *Lookout) watchContent(name string) {
	file, _, err := l.tree.Regular(name)
	if err != nil {
		return // nor can the sandbox read it
	}
	defer func() { _ = file.Close() }()
	if err := l.watch(file.Fd(), name, unix.IN_MODIFY); err != nil {
		l.raiseBlind(err)
	}
}

func (l *Lookout) raiseBlind(err error) {
	l.raise("", "new secrets and sockets may go unnoticed from now on: "+escape.Text(err.Error()))
}

func (l *Lookout) raise(identity, why string) {
	if !l.raised[identity] {
		l.raised[identity], l.alarms = true, append(l.alarms, why)
	}
}
