// Package committed reads the files of the user's last commit, which no sandbox can change. What several sandboxes
// start from is made of these, and never of the work tree.
package committed

import (
	"bufio"
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/helper/child"
	"lazaret/lazaret-launch/internal/proto/launchreview"
)

const (
	// maxObject bounds one file or folder, which is held in memory. GitHub takes no file above 100 MiB.
	maxObject = 256 << 20
	// maxLinks bounds the symlinks on the way to one file, as Linux does.
	maxLinks = 40
)

// ErrNone says that a project is no repository, or has no commit yet.
var ErrNone = errors.New("the project has no commit")

// Tree is the commit at HEAD, with the submodules that are checked out, and with the content of each file that git-lfs
// has fetched. It is an fs.FS for one goroutine.
type Tree struct {
	Head string   // the commit's id
	LFS  []string // where git-lfs keeps contents

	requests io.WriteCloser
	answers  *bufio.Reader
	wait     func() error
	folders  map[string][]entry // by the id of a tree or of a submodule's commit
}

// Open reads the commit of the project, whose path is absolute and holds no symlink.
func Open(ctx context.Context, d dirs.Dirs, project string) (*Tree, error) {
	if _, err := os.Lstat(filepath.Join(project, ".git")); err != nil {
		return nil, ErrNone
	}
	return Connect(func(requests io.Reader, answers io.Writer) error {
		cmd, err := child.Command(d, launchreview.Program, launchreview.ObjectsMode, project)
		if err != nil {
			return err
		}
		cmd.Stdin, cmd.Stdout = requests, answers
		if err = cmd.Start(); err == nil {
			defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
			err = cmd.Wait()
		}
		if err != nil {
			return fmt.Errorf("cannot read your last commit: %w", err)
		}
		return nil
	})
}

// Connect reads a commit from serve, which behaves as objects.Serve does.
func Connect(serve func(requests io.Reader, answers io.Writer) error) (*Tree, error) {
	received, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	answers, sent := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		err := serve(received, sent)
		_ = sent.CloseWithError(err)
		ended <- errors.Join(err, received.Close())
	}()
	t := &Tree{requests: requests, answers: bufio.NewReader(answers), folders: map[string][]entry{}}
	t.wait = func() error { return errors.Join(answers.Close(), <-ended) }
	line, err := t.answers.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, t)
	}
	if err == nil && t.Head == "" {
		err = ErrNone
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Close ends the git that reads the commit.
func (t *Tree) Close() {
	_ = t.requests.Close()
	_ = t.wait() // a failure has shown in the read that it spoilt
}

var errMissing = fail.New("git lacks an object of the commit", "run: git fsck")

func (t *Tree) object(name string) ([]byte, error) {
	if _, err := fmt.Fprintln(t.requests, name); err != nil {
		return nil, err
	}
	line, err := t.answers.ReadString('\n')
	if err != nil {
		return nil, err
	}
	var id, kind string
	var size int
	if _, err := fmt.Sscan(line, &id, &kind, &size); err != nil {
		return nil, errMissing
	}
	if size > maxObject {
		_, err := t.answers.Discard(size + 1)
		return nil, errors.Join(fmt.Errorf("it is larger than %d MiB", maxObject>>20), err)
	}
	content := make([]byte, size+1) // a line break follows
	_, err = io.ReadFull(t.answers, content)
	return content[:size], err
}

// list returns the entries of a folder, sorted by name. A submodule that is not checked out is empty.
func (t *Tree) list(folder entry) ([]entry, error) {
	if entries, known := t.folders[folder.id]; known {
		return entries, nil
	}
	data, err := t.object(folder.id + "^{tree}")
	if err != nil && (!folder.isSubmodule || !errors.Is(err, errMissing)) {
		return nil, err
	}
	entries, err := parseTree(data, len(t.Head)/2)
	t.folders[folder.id] = entries
	return entries, err
}

func parseTree(data []byte, idLength int) ([]entry, error) {
	var entries []entry
	for len(data) > 0 {
		heading, rest, _ := bytes.Cut(data, []byte{0})
		mode, name, _ := strings.Cut(string(heading), " ")
		if len(rest) < idLength || name == "" || name == "." || name == ".." || strings.Contains(name, "/") {
			return nil, fail.New("the commit holds a malformed folder", "run: git fsck")
		}
		e := entry{name: name, id: hex.EncodeToString(rest[:idLength]), mode: 0o644, isSubmodule: mode == "160000"}
		switch mode {
		case "40000", "040000", "160000":
			e.mode = fs.ModeDir | 0o755
		case "120000":
			e.mode = fs.ModeSymlink | 0o777
		case "100755":
			e.mode = 0o755
		}
		entries = append(entries, e)
		data = rest[idLength:]
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	return entries, nil
}

// fetched opens the content that a pointer of git-lfs stands for, or returns nil.
func (t *Tree) fetched(pointer []byte) *os.File {
	var sum []byte
	_, err := fmt.Fscanf(bytes.NewReader(pointer), "version https://git-lfs.github.com/spec/v1\noid sha256:%x\n", &sum)
	if err != nil || len(sum) != 32 {
		return nil
	}
	id := hex.EncodeToString(sum)
	for _, store := range t.LFS {
		if content, err := os.Open(filepath.Join(store, id[:2], id[2:4], id)); err == nil {
			return content
		}
	}
	return nil
}
