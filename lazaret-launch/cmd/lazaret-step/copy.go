package main

import (
	"cmp"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/moby/patternmatcher"

	"lazaret/lazaret-launch/internal/buildstep"
)

const archiveName = `\.(tar(\.\w+)?|t[gbx]z2?)$`

type copier struct {
	buildstep.Copy
	excluded *patternmatcher.PatternMatcher
	uid, gid int // if Chown is set
}

// copyAll does what Docker does for a COPY out of buildstep.In.
func copyAll(asked buildstep.Copy) (err error) {
	c := copier{Copy: asked}
	if c.excluded, err = patternmatcher.New(c.Excluded); err != nil {
		return err
	}
	if c.Chown != "" {
		if c.uid, c.gid, err = ownerOf(c.Chown); err != nil {
			return err
		}
	}
	for _, source := range c.Sources {
		if err := c.copySource(source); err != nil {
			return fmt.Errorf("cannot copy %s: %w", source, err)
		}
	}
	return nil
}

func (c copier) copySource(source string) error {
	wanted := ""
	if pivot, rest, found := strings.Cut(source, "/./"); c.Parents && found {
		source, wanted = pivot, rest
	} else if c.Parents {
		source, wanted = "/", source
	}
	names := []string{filepath.Join("/", source)}
	if buildstep.IsPattern(source) {
		var err error
		if names, err = within(buildstep.In, filepath.Glob, names[0]); err != nil {
			return err
		}
	}
	for _, name := range names {
		resolved, err := within(buildstep.In, filepath.EvalSymlinks, name)
		if err != nil {
			return err
		}
		if from := buildstep.In + resolved; isFolder(from) {
			err = c.copyContents(filepath.Clean(from), cmp.Or(filepath.Join("/", wanted)[1:], "**"))
		} else {
			err = c.copyFile(from, filepath.Base(name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// makeFolder makes the destination and those above it, which belong to the owner of the copies.
func (c copier) makeFolder(name string) error {
	if isFolder(name) {
		return nil
	}
	if err := c.makeFolder(filepath.Dir(name)); err != nil {
		return err
	}
	return errors.Join(os.Mkdir(name, 0o755), os.Chown(name, c.uid, c.gid))
}

// copyFile copies a file that a source names, or matches.
func (c copier) copyFile(from, name string) error {
	if isExcluded, err := c.excluded.MatchesOrParentMatches(name); isExcluded || err != nil {
		return err
	}
	if isArchive, _ := regexp.MatchString(archiveName, name); isArchive && c.Unpack {
		return fmt.Errorf("to unpack %s, give it an ADD of its own, with no --exclude or mode in letters", name)
	}
	to := c.To
	if strings.HasSuffix(to, "/") || isFolder(to) {
		to = filepath.Join(to, name)
	}
	if err := c.makeFolder(filepath.Dir(to)); err != nil {
		return err
	}
	return c.copyEntry(from, to)
}

// copyContents copies what a pattern matches in the folder from. Each file keeps its path.
func (c copier) copyContents(from, pattern string) error {
	wanted, err := patternmatcher.New([]string{pattern})
	if err = errors.Join(err, c.makeFolder(filepath.Clean(c.To))); err != nil {
		return err
	}
	start := pattern
	for buildstep.IsPattern(start) {
		start = filepath.Dir(start)
	}
	return filepath.WalkDir(filepath.Join(from, start), func(path string, _ fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) && start != pattern || path == from {
			return nil
		} else if err != nil {
			return err
		}
		name := strings.TrimPrefix(path, from+"/")
		isWanted, _ := wanted.MatchesOrParentMatches(name)
		if isExcluded, err := c.excluded.MatchesOrParentMatches(name); isExcluded || !isWanted {
			return err
		}
		return errors.Join(c.copyParents(from, filepath.Dir(name)), c.copyEntry(path, filepath.Join(c.To, name)))
	})
}

func (c copier) copyParents(from, dir string) error {
	to := filepath.Join(c.To, dir)
	if isFolder(to) {
		return nil
	}
	// With the slash, a symlink is followed.
	return errors.Join(c.copyParents(from, filepath.Dir(dir)), c.copyEntry(filepath.Join(from, dir)+"/", to))
}

// copyEntry copies a file, a symlink or a folder without its contents. Only a folder is not replaced.
func (c copier) copyEntry(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	old, _ := info.Sys().(*syscall.Stat_t) // as always on Linux
	if c.Chown == "" {
		c.uid, c.gid = int(old.Uid), int(old.Gid)
	}
	switch info.Mode().Type() {
	case fs.ModeSymlink:
		_ = syscall.Unlink(to) // if something stays in the way, the next call says so
		target, err := os.Readlink(from)
		return errors.Join(err, os.Symlink(target, to), os.Lchown(to, c.uid, c.gid))
	case fs.ModeDir:
		err = os.MkdirAll(to, 0o700)
	case 0:
		_ = syscall.Unlink(to)
		err = c.copyBytes(from, to)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	mode, err := applyMode(c.Chmod, old.Mode&0o7777, info.IsDir())
	return errors.Join(err, os.Chown(to, c.uid, c.gid), syscall.Chmod(to, mode),
		os.Chtimes(to, info.ModTime(), info.ModTime()))
}

func (c copier) copyBytes(source, copied string) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	to, err := os.Create(copied)
	if err != nil {
		return err
	}
	kind, _, _ := strings.Cut(c.Checksum, ":")
	sum, known := map[string]hash.Hash{"sha256": sha256.New(), "sha384": sha512.New384(), "sha512": sha512.New()}[kind]
	if !known {
		kind, sum = "sha256", sha256.New()
	}
	_, err = io.Copy(io.MultiWriter(to, sum), from)
	if got := fmt.Sprintf("%s:%x", kind, sum.Sum(nil)); err == nil && c.Checksum != "" && got != c.Checksum {
		err = fmt.Errorf("the download's checksum is %s, not %s", got, c.Checksum)
	}
	return errors.Join(err, to.Close())
}
