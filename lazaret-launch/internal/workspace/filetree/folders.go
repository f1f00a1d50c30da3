package filetree

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxDepth bounds how far down a walk goes.
	maxDepth = 256
	// readAtOnce is how many entries of a directory are read between two looks at the clock.
	readAtOnce = 4096
)

// Why a walk missed a directory, besides the system's own errors.
var (
	ErrTooDeep = errors.New("nested too deeply")
	ErrLate    = errors.New("the time ran out")
	ErrClosed  = errors.New("closed to its owner")
)

// Miss is a directory that a walk could not read.
type Miss struct {
	Path string
	Err  error
}

// Folder is one open directory of a walk. Its entries have not been looked at, so a walk is quicker than List.
type Folder struct {
	FD      int
	Path    string
	Entries []fs.DirEntry
	Marked  bool // for the visitor to set; it holds for every folder below too
}

// Join returns the path of an entry.
func (f *Folder) Join(name string) string {
	if f.Path == "." {
		return name
	}
	return f.Path + "/" + name
}

// Has reports whether there is such an entry, in any letter case.
func (f *Folder) Has(name string) bool {
	return slices.ContainsFunc(f.Entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), name) })
}

// Readlink returns the target of an entry, or "".
func (f *Folder) Readlink(name string) string {
	buffer := make([]byte, unix.PathMax)
	n, _ := unix.Readlinkat(f.FD, name, buffer)
	return string(buffer[:max(n, 0)])
}

// Walk visits directories, several at once, and by descriptor, so that it follows no symlink even if the tree
// changes meanwhile.
type Walk struct {
	Visit    func(*Folder) (below []string) // returns the entries to go into
	Opened   func(*Folder)                  // if set, it is called before the entries are read
	Deadline time.Time                      // zero for none

	walker *Walker
	mu     sync.Mutex
	missed []Miss
}

// Run visits a directory of t and what lies under it.
func (w *Walk) Run(t Tree, dir string) []Miss {
	w.walker, w.missed = NewWalker(), nil
	parent, err := t.open(path.Dir(dir), unix.O_PATH|unix.O_DIRECTORY)
	if Missing(err) {
		return nil
	} else if err != nil {
		return []Miss{{dir, err}}
	}
	defer func() { _ = parent.Close() }()
	w.enter(&Folder{FD: int(parent.Fd()), Path: path.Dir(dir)}, path.Base(dir))
	w.walker.Wait()
	return w.missed
}

func (w *Walk) miss(path string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.missed = append(w.missed, Miss{path, err})
}

func (w *Walk) enter(parent *Folder, name string) {
	f := &Folder{Path: parent.Join(name), Marked: parent.Marked}
	if strings.Count(f.Path, "/") >= maxDepth {
		w.miss(f.Path, ErrTooDeep)
		return
	}
	var err error
	f.FD, err = unix.Openat(parent.FD, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	switch {
	case os.IsNotExist(err):
	case os.IsPermission(err):
		// What this process may not enter, a sandbox may not either, unless it is theirs to open and close.
		var stat unix.Stat_t
		if unix.Fstatat(parent.FD, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || int(stat.Uid) == os.Geteuid() {
			w.miss(f.Path, ErrClosed)
		}
	case err != nil:
		w.miss(f.Path, err)
	default:
		w.walker.Go(func() { w.read(f) })
	}
}

func (w *Walk) read(f *Folder) {
	file := os.NewFile(uintptr(f.FD), f.Path)
	defer file.Close()
	if w.Opened != nil {
		w.Opened(f)
	}
	for {
		if !w.Deadline.IsZero() && time.Now().After(w.Deadline) {
			w.miss(f.Path, ErrLate)
			return
		}
		entries, err := file.ReadDir(readAtOnce)
		f.Entries = append(f.Entries, entries...)
		if err != nil && !errors.Is(err, io.EOF) {
			w.miss(f.Path, err)
		}
		if err != nil || len(entries) < readAtOnce {
			break
		}
	}
	for _, name := range w.Visit(f) {
		w.enter(f, name)
	}
}

// Head returns the start of a regular file, or "" if there is none to read.
func (t Tree) Head(name string, limit int64) string {
	file, _, err := t.Regular(name)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	text, _ := io.ReadAll(io.LimitReader(file, limit))
	return string(text)
}

// OpenIn returns the Tree of a directory that is open as a Root.
func OpenIn(root *os.Root) (Tree, error) {
	file, err := root.Open(".")
	return Tree{file}, err
}
