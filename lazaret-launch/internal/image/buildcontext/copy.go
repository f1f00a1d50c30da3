package buildcontext

import (
	"crypto/sha1" //nolint:gosec // git's name for a file, so that a commit's files need not be read
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/committed"
)

var errTooLarge = fmt.Errorf("the files are larger than %d GiB together", maxBytes>>30)

// entry holds of a file what git does, so that a clean work tree gives the same build as its commit.
type entry struct {
	mode    fs.FileMode
	content string // a file's id, or a symlink's target
}

func (f Files) describe(name string, info fs.FileInfo) (e entry, err error) {
	switch e.mode = info.Mode().Type(); {
	case e.mode == fs.ModeSymlink:
		e.content, err = f.from.ReadLink(path.Join(f.dir, name))
		return e, err
	case info.IsDir():
		return e, nil
	case info.Mode()&0o100 != 0:
		e.mode = 0o755
	default:
		e.mode = 0o644
	}
	if id, isCommitted := info.Sys().(committed.ObjectID); isCommitted {
		e.content = string(id)
	} else {
		e.content, _, err = f.read(name, io.Discard)
	}
	return e, err
}

// read copies a file to w.
func (f Files) read(name string, w io.Writer) (id string, size int64, err error) {
	file, err := f.from.Open(path.Join(f.dir, name))
	if err != nil {
		return "", 0, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return "", 0, err
	}
	sum := sha1.New() //nolint:gosec // see the import
	_, _ = fmt.Fprintf(sum, "blob %d\x00", info.Size())
	size, err = io.CopyN(io.MultiWriter(w, sum), file, min(info.Size(), maxBytes+1))
	return fmt.Sprintf("%x", sum.Sum(nil)), size, err
}

func (f Files) digest(names []string) string {
	if len(names) == 0 {
		return ""
	}
	sum := sha256.New()
	for _, name := range names {
		_, _ = fmt.Fprintf(sum, "%q %v %q\n", name, f.found[name].mode, f.found[name].content)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// Matches describes the files that one of the patterns matches, as a dockerfile.Files does.
func (f Files) Matches(pattern string) (digest string, hasOddName bool) {
	return f.digests[pattern], f.odd[pattern]
}

// Digests returns the digest of each pattern.
func (f Files) Digests() map[string]string { return f.digests }

// CopyTo copies the files into dir, which it makes.
func (f Files) CopyTo(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	// Through this no symlink that was copied earlier leads anywhere else.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	budget := int64(maxBytes)
	for _, name := range slices.Sorted(maps.Keys(f.found)) {
		size, err := f.copy(root, name)
		budget -= size
		if budget < 0 {
			err = errTooLarge
		}
		if err != nil {
			return cannotGive(name, err)
		}
	}
	return nil
}

func (f Files) copy(root *os.Root, name string) (size int64, err error) {
	e := f.found[name]
	switch e.mode.Type() {
	case fs.ModeDir:
		return 0, errors.Join(root.MkdirAll(name, 0o700), root.Chmod(name, 0o755))
	case fs.ModeSymlink:
		return 0, root.Symlink(e.content, name)
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	id, size, err := f.read(name, file)
	// The image would be taken for that of other files, such as the commit's.
	if _, canChange := f.from.(WorkTree); canChange && err == nil && id != e.content {
		err = errors.New("it changed just as the build began")
	}
	return size, errors.Join(err, file.Chmod(e.mode), file.Close())
}

func cannotGive(name string, err error) error {
	return fail.Hint(fmt.Errorf("cannot give %s to the build: %w", escape.Quote(name), err),
		"if the build does not need it, name it in .dockerignore")
}
