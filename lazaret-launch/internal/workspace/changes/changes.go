// Package changes reads trees, and the differences between them, from git's objects. It never lets git see a work tree.
package changes

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"

	"lazaret/lazaret-launch/internal/workspace/hostgit"
)

// Modes of tree entries.
const (
	Absent     = "000000"
	Regular    = "100644"
	Executable = "100755"
	Symlink    = "120000"
	Gitlink    = "160000"
	Unmerged   = "unmerged" // in an index, a path with a conflict
)

// maxText bounds a symlink's target or a file of rules. Git passes over larger rules too.
const maxText = 100 << 20

// Entry is what a tree has at one path.
type Entry struct{ Mode, ID string }

// IsBlob reports whether the entry is a file or a symlink.
func (e Entry) IsBlob() bool { return e.Mode != "" && e.Mode != Absent && e.Mode != Gitlink }

// Change is what happens to one path. A rename is two changes.
type Change struct {
	Path     string
	Old, New Entry
}

// OrEmpty returns id, or for "", which stands for "no commit yet", the name of the tree with nothing in it.
func OrEmpty(ctx context.Context, git hostgit.Git, id string) (string, error) {
	if id != "" {
		return id, nil
	}
	return git.Line(ctx, "hash-object", "-t", "tree", "--stdin")
}

// Between lists the changes from one tree or commit to another.
func Between(ctx context.Context, git hostgit.Git, from, to string) ([]Change, error) {
	return compare(ctx, git, "diff-tree", "-r", from, to)
}

// Staged lists the changes from the commit head, or from nothing if that is "", to git's index.
func Staged(ctx context.Context, git hostgit.Git, head string) ([]Change, error) {
	head, err := OrEmpty(ctx, git, head)
	if err != nil {
		return nil, err
	}
	return compare(ctx, git, "diff-index", "--cached", head, "--")
}

func compare(ctx context.Context, git hostgit.Git, command string, args ...string) ([]Change, error) {
	args = append([]string{command, "-z", "--no-renames", "--ignore-submodules=none"}, args...)
	fields, err := git.Fields(ctx, args...)
	var list []Change
	for ; len(fields) >= 2; fields = fields[2:] {
		raw := strings.Fields(strings.TrimPrefix(fields[0], ":")) // two modes, two ids and a status
		if len(raw) != 5 {
			continue
		}
		if raw[4] == "U" {
			raw[1] = Unmerged
		}
		list = append(list, Change{fields[1], Entry{raw[0], raw[2]}, Entry{raw[1], raw[3]}})
	}
	return list, err
}

// Tree is every file, symlink and gitlink of a commit, by path.
type Tree map[string]Entry

// ReadTree lists a tree or commit. "" stands for the empty one.
func ReadTree(ctx context.Context, git hostgit.Git, id string) (Tree, error) {
	if id == "" {
		return Tree{}, nil
	}
	lines, err := git.Fields(ctx, "ls-tree", "-r", "-z", "--full-tree", id)
	tree := make(Tree, len(lines))
	for _, line := range lines {
		if about, name, ok := strings.Cut(line, "\t"); ok && len(about) > len(Absent) {
			tree[name] = Entry{about[:len(Absent)], about[strings.LastIndexByte(about, ' ')+1:]}
		}
	}
	return tree, err
}

// Texts returns the content of each regular file that is called base, by its directory.
func (t Tree) Texts(ctx context.Context, git hostgit.Git, base string) (map[string]string, error) {
	ids := map[string]string{}
	for name, entry := range t {
		if strings.HasSuffix(name, base) && path.Base(name) == base && entry.IsBlob() && entry.Mode != Symlink {
			ids[path.Dir(name)] = entry.ID
		}
	}
	return texts(ctx, git, ids)
}

// Links returns the target of each symlink.
func (t Tree) Links(ctx context.Context, git hostgit.Git) (map[string]string, error) {
	ids := map[string]string{}
	for name, entry := range t {
		if entry.Mode == Symlink {
			ids[name] = entry.ID
		}
	}
	return texts(ctx, git, ids)
}

// texts replaces each id of a map with the blob's content.
func texts(ctx context.Context, git hostgit.Git, ids map[string]string) (map[string]string, error) {
	var keys, wanted []string
	for key, id := range ids {
		keys, wanted = append(keys, key), append(wanted, id)
	}
	found := make(map[string]string, len(ids))
	err := ReadBlobs(ctx, git, wanted, func(i int, _ int64, content io.Reader) error {
		text, err := io.ReadAll(io.LimitReader(content, maxText))
		found[keys[i]] = string(text)
		return err
	})
	return found, err
}

// ReadBlobs hands over the stored bytes of each blob, with its place in ids. One that git lacks is passed over.
func ReadBlobs(
	ctx context.Context, git hostgit.Git, ids []string, each func(i int, size int64, content io.Reader) error,
) error {
	if len(ids) == 0 {
		return nil
	}
	from, to := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		to.CloseWithError(git.Input(strings.Join(ids, "\n")+"\n").Stream(ctx, nil, to, "cat-file", "--batch"))
	}()
	err := parseBatch(bufio.NewReader(from), len(ids), each)
	_ = from.Close()
	<-ended
	return err
}

func parseBatch(batch *bufio.Reader, count int, each func(i int, size int64, content io.Reader) error) error {
	for i := range count {
		header, err := batch.ReadSlice('\n')
		if err != nil {
			return err
		}
		fields := strings.Fields(string(header))
		if len(fields) != 3 {
			continue
		}
		size, err := strconv.ParseInt(fields[2], 10, 64)
		if err != nil {
			return fmt.Errorf("git cat-file: %w", err)
		}
		content := &io.LimitedReader{R: batch, N: size}
		if err := each(i, size, content); err != nil {
			return err
		}
		if _, err := io.CopyN(io.Discard, batch, content.N+1); err != nil {
			return err
		}
	}
	return nil
}
