package main

import (
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/moby/patternmatcher"

	"lazaret/lazaret-launch/internal/buildstep"
)

type picker struct {
	buildstep.Pick
	from string
}

// pick copies the files that p names out of the folder from.
func pick(from string, p buildstep.Pick) error {
	matcher, err := patternmatcher.New(p.Patterns)
	if err = errors.Join(err, os.MkdirAll(p.To, 0o755)); err != nil {
		return err
	}
	start := p.Patterns[0]
	if wild := strings.IndexAny(start, `*?[\`); wild >= 0 {
		start = filepath.Dir(start[:wild])
	}
	return filepath.WalkDir(filepath.Join(from, start), func(path string, _ fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) && !p.Required || path == from {
			return nil
		} else if err != nil {
			return err
		}
		name := strings.TrimPrefix(path, from+"/")
		if matches, err := matcher.MatchesOrParentMatches(name); !matches {
			return err
		}
		return picker{p, from}.copy(name, os.Lstat)
	})
}

// copy makes name and the folders above it, with their owners and modes.
func (p picker) copy(name string, stat func(string) (fs.FileInfo, error)) error {
	source, copied := filepath.Join(p.from, name), filepath.Join(p.To, name)
	if _, err := os.Lstat(copied); err == nil {
		return nil
	}
	info, err := stat(source)
	if err = errors.Join(err, p.copy(filepath.Dir(name), os.Stat)); err != nil {
		return err
	}
	old, _ := info.Sys().(*syscall.Stat_t) // as always on Linux
	switch info.Mode().Type() {
	case fs.ModeSymlink:
		target, err := os.Readlink(source)
		return errors.Join(err, os.Symlink(target, copied), os.Lchown(copied, int(old.Uid), int(old.Gid)))
	case fs.ModeDir:
		err = os.Mkdir(copied, 0o700)
	case 0:
		err = p.copyContent(source, copied)
	default:
		return nil
	}
	mode, modeErr := applyMode(p.Chmod, old.Mode&0o7777, info.IsDir())
	return errors.Join(err, modeErr, os.Chown(copied, int(old.Uid), int(old.Gid)), syscall.Chmod(copied, mode),
		os.Chtimes(copied, info.ModTime(), info.ModTime()))
}

func (p picker) copyContent(source, copied string) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	to, err := os.Create(copied)
	if err != nil {
		return err
	}
	kind, _, _ := strings.Cut(p.Checksum, ":")
	sum, known := map[string]hash.Hash{"sha256": sha256.New(), "sha384": sha512.New384(), "sha512": sha512.New()}[kind]
	if !known {
		kind, sum = "sha256", sha256.New()
	}
	_, err = io.Copy(io.MultiWriter(to, sum), from)
	if got := fmt.Sprintf("%s:%x", kind, sum.Sum(nil)); err == nil && p.Checksum != "" && got != p.Checksum {
		err = fmt.Errorf("the download's checksum is %s, not %s", got, p.Checksum)
	}
	return errors.Join(err, to.Close())
}

var (
	whose = map[rune]uint32{'u': 0o4700, 'g': 0o2070, 'o': 0o1007, 'a': 0o7777}
	what  = map[rune]uint32{'r': 0o444, 'w': 0o222, 'x': 0o111, 's': 0o6000, 't': 0o1000}
)

// applyMode changes a mode as chmod does with letters, under a umask of 0.
func applyMode(letters string, mode uint32, isDir bool) (uint32, error) {
	for _, clause := range strings.FieldsFunc(letters, func(c rune) bool { return c == ',' }) {
		actions := strings.TrimLeft(clause, "ugoa")
		if strings.IndexAny(actions, "+-=") != 0 || strings.Trim(actions, "+-=rwxXstugo") != "" {
			return mode, fmt.Errorf("%q is not a mode", letters)
		}
		var mask uint32
		for _, c := range strings.TrimSuffix(clause, actions) {
			mask |= whose[c]
		}
		if mask == 0 {
			mask = whose['a']
		}
		before, adding := mode, true
		for _, c := range actions {
			bits := what[c]
			switch c {
			case '=':
				mode &^= mask
				adding = true
			case '+', '-':
				adding = c == '+'
			case 'X':
				if isDir || before&0o111 != 0 {
					bits = 0o111
				}
			case 'u', 'g', 'o':
				bits = before >> (3 * strings.IndexRune("ogu", c)) & 7 * 0o111
			}
			mode &^= bits & mask
			if adding {
				mode |= bits & mask
			}
		}
	}
	return mode, nil
}
