// Package project finds the directory that a launch works on. It never runs git: the repository may be hostile.
package project

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"lazaret/internal/fail"
)

// Project is the top of the git repository around a directory, or that directory if there is none.
type Project struct {
	Root   string // absolute, without symlinks
	Subdir string // the starting directory, relative to Root; "" at the top
	Repo   bool
}

// find returns the project around dir. As git does, it stops at a file system boundary. It also passes over a
// repository above dir that belongs to another user, so that a .git planted in /tmp cannot widen the workspace, and
// over each whose top does not count.
func find(dir string, counts func(top string) bool) (Project, error) {
	start, err := filepath.Abs(dir)
	if err == nil {
		start, err = filepath.EvalSymlinks(start)
	}
	var first syscall.Stat_t
	if err == nil {
		err = syscall.Stat(start, &first)
	}
	if err != nil {
		return Project{}, fail.Hint(fmt.Errorf("cannot find the current directory: %w", err),
			"change to a directory that exists")
	}
	for top := start; ; top = filepath.Dir(top) {
		var stat syscall.Stat_t
		if syscall.Stat(top, &stat) != nil || stat.Dev != first.Dev {
			break
		}
		owner, found := gitEntry(top)
		isUsers := top == start || owner == first.Uid || int(owner) == os.Geteuid()
		if found && isUsers && counts(top) {
			return at(top, start), nil
		}
		if top == "/" {
			break
		}
	}
	return Project{Root: start}, nil
}

// at returns the project whose top is root, for a launch in start.
func at(root, start string) Project {
	_, isRepo := gitEntry(root)
	return Project{Root: root, Subdir: strings.TrimPrefix(start[len(root):], "/"), Repo: isRepo}
}

// gitEntry looks for a git directory, or for the file that stands for one in a linked worktree or a submodule.
func gitEntry(dir string) (owner uint32, found bool) {
	var stat syscall.Stat_t
	path := filepath.Join(dir, ".git")
	if syscall.Stat(path, &stat) != nil {
		return 0, false
	}
	if stat.Mode&syscall.S_IFMT == syscall.S_IFREG {
		return stat.Uid, true
	}
	_, err := os.Lstat(filepath.Join(path, "HEAD"))
	return stat.Uid, err == nil
}
