// Package buildcontext gives a build the files of the project that it names, and no others.
//
// The build reads a private copy. Symlinks are copied as they are, and are followed only within that copy.
package buildcontext

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/buildstep"
	"lazaret/lazaret-launch/internal/committed"
)

// Source is the project's files: a committed.Tree or a WorkTree.
type Source interface {
	fs.ReadLinkFS
	fs.ReadDirFS
}

// Selection says which files a build gets.
type Selection struct {
	From    Source
	Dir     string   // the context, relative to the project
	Sources []string // patterns in the context
	Ignore  string   // the text of a .dockerignore
	// Withheld says which paths of the project no build may have.
	Withheld func(name string, isDir bool) bool
}

// Files is the result of a Selection.
type Files struct {
	from    Source
	dir     string
	found   map[string]entry  // by their path in the context
	digests map[string]string // by pattern
	odd     map[string]bool   // the patterns that match a name which could be taken for one
}

// lister collects the files of one Selection.
type lister struct {
	Selection
	Files
	context fs.ReadLinkFS
	ignore  *patternmatcher.PatternMatcher
	visits  int
	bytes   int64

	only    *patternmatcher.PatternMatcher // if the pattern at hand has **
	matched map[string]bool                // by the pattern at hand
}

// List finds the files.
func (s Selection) List() (Files, error) {
	dir, _, err := committed.Follow(s.From, s.Dir)
	if err != nil {
		return Files{}, fail.New("the build context "+escape.Quote(s.Dir)+" is not a folder within the project",
			"correct its path")
	}
	l := lister{Selection: s, Files: Files{s.From, dir, map[string]entry{}, map[string]string{}, map[string]bool{}}}
	context, err := fs.Sub(s.From, dir)
	if err != nil {
		return Files{}, err
	}
	l.context, _ = context.(fs.ReadLinkFS) // as every result of Sub is
	patterns, err := ignorefile.ReadAll(strings.NewReader(s.Ignore))
	if err == nil {
		l.ignore, err = patternmatcher.New(patterns)
	}
	if err != nil {
		return Files{}, fail.Hint(fmt.Errorf(".dockerignore: %w", err), "correct the pattern")
	}
	for _, pattern := range slices.Compact(slices.Sorted(slices.Values(s.Sources))) {
		l.matched = map[string]bool{}
		if err := l.addMatches(pattern); err != nil {
			return Files{}, err
		}
		names := slices.Sorted(maps.Keys(l.matched))
		l.digests[pattern], l.odd[pattern] = l.digest(names), slices.ContainsFunc(names, buildstep.IsPattern)
	}
	return l.Files, nil
}

// ErrAbsent is among the causes when a Dockerfile names a file that the build does not get.
var ErrAbsent = errors.New("is not in the build context")

func (l *lister) addMatches(pattern string) (err error) {
	l.only = nil
	if before, _, isDeep := strings.Cut(pattern, "**"); isDeep {
		if l.only, err = patternmatcher.New([]string{pattern}); err != nil {
			return err
		}
		pattern = path.Dir(before)
	}
	matches := []string{pattern}
	isPattern := buildstep.IsPattern(pattern)
	if isPattern {
		matches, _ = fs.Glob(l.context, pattern) // the Dockerfile's parser has checked it
	}
	for _, name := range matches {
		end, links, err := committed.Follow(l.context, name)
		if errors.Is(err, committed.ErrOutside) {
			return fail.New(escape.Quote(name)+" leads out of the build context",
				"put the file itself there; a build reads nothing outside the project")
		}
		for _, place := range append(links, end) {
			err = errors.Join(err, l.walk(place))
		}
		if err != nil {
			return err
		}
		if !isPattern && l.only == nil && !l.matched[end] {
			return fail.Hint(fmt.Errorf("%s %w", escape.Quote(name), ErrAbsent),
				"check its path; a build gets no .git, and nothing that is in hide, sandbox_dirs or .dockerignore")
		}
	}
	return nil
}

// withheld also keeps back every .git, whose configuration may hold credentials.
func (l *lister) withheld(name string, isDir bool) bool {
	isGits := slices.Contains(strings.Split(name, "/"), ".git")
	return name != "." && (isGits || l.Withheld != nil && l.Withheld(name, isDir))
}

func (l *lister) walk(name string) error {
	inProject := path.Join(l.dir, name)
	info, err := l.From.Lstat(inProject)
	if errors.Is(err, fs.ErrNotExist) || err == nil && l.withheld(inProject, info.IsDir()) {
		return nil
	} else if err != nil {
		return fail.Hint(err, "make it readable, or name it in .dockerignore")
	}
	l.visits++
	if l.visits > maxVisits || len(l.found) > maxFiles {
		return fail.New(fmt.Sprintf("the build context has more than %d files", maxFiles), "name some in .dockerignore")
	}
	ignored, _ := l.ignore.MatchesOrParentMatches(name)
	ignored = ignored && name != "."
	wanted := !ignored
	if wanted && l.only != nil {
		wanted, _ = l.only.MatchesOrParentMatches(name)
	}
	if wanted {
		if err := l.add(name, info); err != nil {
			return cannotGive(name, err)
		}
	}
	if !info.IsDir() || ignored && !l.ignore.Exclusions() {
		return nil
	}
	entries, err := l.From.ReadDir(inProject)
	if errors.Is(err, fs.ErrPermission) && ignored {
		return nil
	} else if err != nil {
		return fail.Hint(err, "name it in .dockerignore")
	}
	for _, entry := range entries {
		if err := l.walk(path.Join(name, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// add takes name, and the folders above it.
func (l *lister) add(name string, info fs.FileInfo) (err error) {
	if info.Mode()&^(fs.ModeDir|fs.ModeSymlink)&fs.ModeType != 0 {
		return nil // a socket, a FIFO or a device
	}
	if _, known := l.found[name]; !known {
		l.bytes += info.Size()
		if l.bytes > maxBytes {
			return errTooLarge
		}
		l.found[name], err = l.describe(name, info)
	}
	l.matched[name] = true
	for dir := path.Dir(name); !l.matched[dir]; dir = path.Dir(dir) {
		l.found[dir], l.matched[dir] = entry{mode: fs.ModeDir}, true
	}
	return err
}
