package identity

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"

	"lazaret/lazaret-launch/internal/workspace/hostiledir"
)

const (
	// markName is a file in the user's git directory that holds a random word. No sandbox can see it there.
	markName = "lazaret-id"
	// maxLine bounds a mark, and a file that points to a git directory.
	maxLine = 4 << 10
)

// traits are what a project is recognised by, besides its path. Any of them may be empty.
type traits struct {
	Folder     string `json:"folder"`     // inode and time of birth, which a rename keeps
	Worktree   string `json:"worktree"`   // the mark in its git directory, which a move to another disk keeps too
	Repository string `json:"repository"` // the mark in the git directory that its worktrees share
}

func (t traits) sameFolder(other traits) bool { return t.Folder != "" && t.Folder == other.Folder }

func (t traits) same(other traits) bool {
	return t.sameFolder(other) || t.Worktree != "" && t.Worktree == other.Worktree
}

// fitInPlace judges what lies at the project's own path. Without a mark, the path is the best evidence there is.
func (t traits) fitInPlace(other traits) bool { return t.same(other) || t.Worktree == "" }

func readTraits(root string) traits {
	gitDir, common := gitDirs(root)
	t := traits{Worktree: readLine(gitDir, markName), Repository: readLine(common, markName)}
	if folder := hostiledir.Identity(root + "/"); hostiledir.IsLasting(folder) { // the slash follows a symlink
		t.Folder = folder
	}
	return t
}

// markAndRead marks the git directories that have no mark. One that cannot be written is known by its folder alone.
func markAndRead(root string) traits {
	gitDir, common := gitDirs(root)
	for _, dir := range []string{gitDir, common} {
		if dir == "" {
			continue
		}
		file, err := os.OpenFile(filepath.Join(dir, markName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err == nil {
			_, _ = file.WriteString(rand.Text() + "\n")
			_ = file.Close()
		}
	}
	return readTraits(root)
}

// gitDirs returns root's git directory and the one that holds its refs, or "" for both.
func gitDirs(root string) (gitDir, common string) {
	gitDir = filepath.Join(root, ".git")
	if target, ok := strings.CutPrefix(readLine(root, ".git"), "gitdir: "); ok {
		gitDir = resolve(root, target)
	}
	if readLine(gitDir, "HEAD") == "" {
		return "", ""
	}
	return gitDir, resolve(gitDir, readLine(gitDir, "commondir"))
}

func resolve(dir, name string) string {
	if !filepath.IsAbs(name) {
		name = dir + "/" + name
	}
	resolved, _ := filepath.EvalSymlinks(name) // "" if it leads nowhere
	return resolved
}

// readLine returns the text of a small regular file, or "".
func readLine(dir, name string) string {
	if dir == "" {
		return ""
	}
	handle, err := hostiledir.Open(dir + "/.") // a FIFO in its place would block
	if err != nil {
		return ""
	}
	defer handle.Release()
	text, _ := handle.Read(name, maxLine)
	return strings.TrimSpace(text)
}
