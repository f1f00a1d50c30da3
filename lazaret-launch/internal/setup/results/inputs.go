package results

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/subpath"
)

// digests holds a hash of each input file, by its path. A symlink counts by its text, as it does for git.
type digests map[string]string

func (d digests) String() string {
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(d)) {
		_, _ = fmt.Fprintf(sum, "%s\x00%s\x00", name, d[name])
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// add reads one file. budget is how many bytes may still be read.
func (d digests) add(name string, isLink bool, content io.Reader, budget *int64) error {
	sum := sha256.New()
	read, err := io.Copy(sum, io.LimitReader(content, *budget+1))
	*budget -= read
	d[name] = fmt.Sprintf("%t %x", isLink, sum.Sum(nil))
	if *budget < 0 || len(d) > maxInputs {
		return fail.New(fmt.Sprintf("setup_inputs cover more than %d files or %d MiB", maxInputs, maxInputBytes>>20),
			"name only the lock files and scripts that the set-up depends on")
	}
	return err
}

// covers reports whether an input names a file, or a directory above it.
func covers(inputs []string, name string) bool {
	for ; name != "."; name = path.Dir(name) {
		for _, input := range inputs {
			if matches, _ := path.Match(input, name); matches || input == name {
				return true
			}
		}
	}
	return slices.Contains(inputs, ".")
}

// bearsOn is covers, and is also true if an input may name something in that directory.
func bearsOn(inputs []string, name string) bool {
	depth := strings.Count(name, "/") + 1
	var starts []string
	for _, input := range inputs {
		parts := strings.Split(input, "/")
		starts = append(starts, path.Join(parts[:min(len(parts), depth)]...))
	}
	return covers(starts, name)
}

// Digest identifies the inputs in a tree. skipped lists the directories that a sandbox does not see there.
func Digest(tree fs.FS, inputs, skipped []string) (string, error) {
	r := reader{tree: tree, skipped: skipped, found: digests{}, budget: maxInputBytes}
	for _, input := range inputs {
		matches, _ := fs.Glob(tree, input) // a broken pattern is a plain name
		for _, name := range append(matches, input) {
			if err := r.read(name); err != nil {
				return "", fmt.Errorf("cannot read setup_inputs: %w", err)
			}
		}
	}
	return r.found.String(), nil
}

type reader struct {
	tree    fs.FS
	skipped []string
	found   digests
	budget  int64
}

func (r *reader) read(name string) error {
	if _, done := r.found[name]; done || path.Base(name) == ".git" || subpath.Within(name, r.skipped...) {
		return nil
	}
	info, err := fs.Lstat(r.tree, name)
	switch {
	case err != nil:
		return nil //nolint:nilerr // an input need not exist
	case info.Mode().Type() == fs.ModeSymlink:
		target, _ := fs.ReadLink(r.tree, name)
		return r.found.add(name, true, strings.NewReader(target), &r.budget)
	case info.IsDir():
		entries, err := fs.ReadDir(r.tree, name)
		for i := 0; err == nil && i < len(entries); i++ {
			err = r.read(path.Join(name, entries[i].Name()))
		}
		return err
	case !info.Mode().IsRegular():
		return nil
	}
	file, err := r.tree.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return r.found.add(name, false, file, &r.budget)
}

// DigestFiles is Digest for a directory that a sandbox may have written.
func DigestFiles(top string, inputs, skipped []string) (string, error) {
	dir, err := hostiledir.Open(top)
	if err != nil {
		return "", err
	}
	defer dir.Release()
	return Digest(hostileFS{dir}, inputs, skipped)
}

// hostileFS opens only regular files, and bounds a listing.
type hostileFS struct{ hostiledir.Dir }

func (h hostileFS) Open(name string) (fs.File, error) {
	file, _, err := h.Regular(name)
	return file, err
}

func (h hostileFS) ReadLink(name string) (string, error) { return h.Readlink(name) }

func (h hostileFS) ReadDir(name string) ([]fs.DirEntry, error) { return h.List(name, MaxListed) }
