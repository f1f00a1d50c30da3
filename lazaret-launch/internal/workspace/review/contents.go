package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/policy/attributes"
	"lazaret/policy/gitconfig"
)

// contents returns, for each changed path, the blobs that the user's file is known to stand for.
// No program runs on the host for that: a file that needs a conversion is compared in an inspecting sandbox.
func (m *move) contents(ctx context.Context) map[string][]string {
	ids := map[string][]string{}
	var undecided []string
	room := int64(maxCompared)
	for _, c := range m.changes {
		item := filetree.Item{Path: c.Path, Stamp: m.found[c.Path]}
		if !item.IsRegular() && !item.IsSymlink() {
			continue
		}
		if staged := m.index[c.Path]; staged.Vouches(item.Stamp) {
			ids[c.Path] = []string{staged.ID}
			continue
		}
		if item.Size > room { // it then matches nothing, and is not overwritten
			continue
		}
		room -= item.Size
		id, err := m.tree.BlobID(len(c.New.ID), item)
		if err != nil { // likewise
			continue
		}
		ids[c.Path] = []string{id}
		if item.IsRegular() && id != c.Old.ID && id != c.New.ID && path.Base(c.Path) != attributes.File {
			undecided = append(undecided, c.Path)
		}
	}
	converted, err := m.convert(ctx, undecided)
	if err != nil && ctx.Err() == nil {
		m.review.Tell("warning: files that git converts cannot be compared, and count as changed: " + err.Error())
	}
	for i, id := range converted {
		ids[undecided[i]] = append(ids[undecided[i]], id)
	}
	return ids
}

// matches reports whether a file with these contents is what git would call clean against e.
func (m *move) matches(file filetree.Stamp, contents []string, e changes.Entry) bool {
	return slices.Contains(contents, e.ID) && hasMode(m.repo.Host, file, e.Mode)
}

func hasMode(host *hostgit.Repo, file filetree.Stamp, mode string) bool {
	if mode == changes.Symlink {
		return file.IsSymlink() || gitconfig.False(host.Config, "core.symlinks")
	}
	return file.IsRegular() && (gitMode(file) == mode || gitconfig.False(host.Config, "core.filemode"))
}

func gitMode(file filetree.Stamp) string {
	switch {
	case file.IsSymlink():
		return changes.Symlink
	case file.Mode&0o100 != 0:
		return changes.Executable
	}
	return changes.Regular
}

// convert returns the blob that `git add` would make of each file, by the attributes that the user has committed.
// The sandbox gets copies of these files and nothing else of the project.
func (m *move) convert(ctx context.Context, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	host := m.repo.Host
	texts, err := m.review.committedAttributes(ctx, m.repo)
	if err != nil {
		return nil, err
	}
	texts["/"] = changes.Attributes(host)
	if !attributes.MayConvert(host.Config, texts) {
		return nil, nil
	}
	dir, err := os.MkdirTemp(m.review.scratch, "convert-")
	if err != nil {
		return nil, err
	}
	err = errors.Join(
		m.review.writeAttributes(ctx, m.repo, dir),
		makeGitDir(filepath.Join(dir, ".git"), conversions(host)),
		writeFile(filepath.Join(dir, ".git", "info", "attributes"), strings.NewReader(texts["/"])))
	var input strings.Builder
	for _, name := range names {
		err = cmp.Or(err, m.copyOut(name, filepath.Join(dir, name)))
		input.WriteString(quoteForGit(name) + "\n")
	}
	if err != nil {
		return nil, err
	}
	prefix, stop, err := m.review.Inspect([]plan.Mount{{Source: dir, Target: scratchTarget}}, nil)
	if err != nil {
		return nil, err
	}
	defer stop()
	git := hostgit.Inside(prefix, "-C", scratchTarget)
	output, err := git.Input(input.String()).Run(ctx, "hash-object", "--stdin-paths")
	if ids := strings.Fields(output); err == nil && len(ids) == len(names) {
		return ids, nil
	}
	return nil, cmp.Or(err, errors.New("git hash-object gave the wrong number of answers"))
}

// conversions returns the config that git needs to convert as the user's does. A filter that fails changes nothing.
func conversions(host *hostgit.Repo) []gitconfig.Entry {
	config := slices.DeleteFunc(attributes.Filters(host.Config), func(e gitconfig.Entry) bool {
		return strings.HasSuffix(e.Key, ".required")
	})
	for _, key := range strings.Fields("core.repositoryformatversion extensions.objectformat core.autocrlf core.eol") {
		if value := gitconfig.Last(host.Config, key); value != "" {
			config = append(config, gitconfig.Entry{Key: key, Value: value})
		}
	}
	return config
}

func (m *move) copyOut(name, target string) error {
	file, _, err := m.tree.Regular(name)
	if err != nil {
		return err
	}
	return errors.Join(writeFile(target, file), file.Close())
}

// quoteForGit writes a path in the form that git reads one from a line.
func quoteForGit(name string) string {
	var quoted strings.Builder
	for _, b := range []byte(name) {
		if b < ' ' || b == '"' || b == '\\' {
			fmt.Fprintf(&quoted, `\%03o`, b)
		} else {
			quoted.WriteByte(b)
		}
	}
	return `"` + quoted.String() + `"`
}

// writeFile and makeGitDir are for the scratch directory, before any sandbox has it.
func writeFile(name string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

func makeGitDir(dir string, config []gitconfig.Entry) error {
	return cmp.Or(
		writeFile(filepath.Join(dir, "HEAD"), strings.NewReader("ref: refs/heads/review\n")),
		writeFile(filepath.Join(dir, "config"), strings.NewReader(gitconfig.Render(config))),
		os.Mkdir(filepath.Join(dir, "objects"), 0o700),
		os.Mkdir(filepath.Join(dir, "refs"), 0o700))
}
