package guard

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
)

// directory is one open directory of a walk.
type directory struct {
	*filetree.Folder
	isGitDir bool
	inGitDir bool // it is one, or lies in one that is not the top
}

// visitors guards what the visits of a walk find, since several run at once.
type visitors struct{ mu sync.Mutex }

func (v *visitors) locked(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change()
}

// looksLikeGitDir follows git's own test. Anything named .git counts too, since `git init` would adopt what is in it.
func looksLikeGitDir(f *filetree.Folder) bool {
	return isDotGit(path.Base(f.Path)) || f.Has("HEAD") && (f.Has("commondir") || f.Has("objects") && f.Has("refs"))
}

func isDotGit(name string) bool { return strings.EqualFold(name, ".git") }

// walk visits top and what lies under it. It returns the directories that it could not read.
func walk(top hostiledir.Dir, deadline time.Time, visit func(directory) []string) []finding {
	tree, err := filetree.OpenIn(top.Root)
	if err != nil {
		return []finding{{".", cause(err)}}
	}
	defer tree.Close()
	w := filetree.Walk{Deadline: deadline, Visit: func(f *filetree.Folder) []string {
		isGitDir := looksLikeGitDir(f)
		f.Marked = f.Marked || isGitDir && f.Path != "."
		return visit(directory{Folder: f, isGitDir: isGitDir, inGitDir: f.Marked})
	}}
	var missed []finding
	for _, miss := range w.Run(tree, ".") {
		missed = append(missed, finding{miss.Path, cause(miss.Err)})
	}
	return missed
}

// cause returns an error's text without the path, which the report shows already.
func cause(err error) string {
	if number, ok := errors.AsType[unix.Errno](err); ok {
		return number.Error()
	}
	return err.Error()
}

// isMissing reports whether err says that nothing is there, as against a failure to look.
func isMissing(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) }
