// Package copyin reads the files that a profile's `copy` names, for a sandbox to get.
//
// A sandbox that could make a symlink where the user keeps such a file would otherwise be given any file of theirs.
// So no such symlink is followed, and each file is opened by a path that holds none.
package copyin

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/symlinks"
	"lazaret/internal/treestream"
	"lazaret/policy/hide"
	"lazaret/policy/subpath"
)

// Source is where copies come from: the project, or the home directory.
type Source struct {
	Top    string
	IsHome bool
	// WasWritable reports whether a sandbox could ever write a host directory.
	WasWritable func(dir string) bool
	// Withheld reports whether a resolved host path must stay out, as hidden files and Lazaret's own must.
	Withheld func(path string, isDir bool) bool
}

// Result says what a stream held.
type Result struct {
	Names    []string // those asked for that were there, with patterns expanded
	Warnings []string
}

// Split separates the entries of `copy` into names in the project and names in the home directory.
func Split(entries []string) (project, home []string) {
	for _, entry := range entries {
		if name, ok := strings.CutPrefix(entry, "~/"); ok {
			home = append(home, name)
		} else {
			project = append(project, entry)
		}
	}
	return project, home
}

// Existing expands patterns, and leaves out what is missing.
func (s Source) Existing(patterns []string) []string {
	var names []string
	for _, pattern := range patterns {
		if _, err := os.Lstat(filepath.Join(s.Top, pattern)); err == nil {
			names = append(names, pattern)
		} else if strings.ContainsAny(pattern, "*?[") {
			matches, _ := fs.Glob(os.DirFS(s.Top), pattern) // a broken pattern matches nothing
			names = append(names, matches...)
		}
	}
	return names
}

type packer struct {
	Source
	stream  treestream.Writer
	logins  []fs.FileInfo
	named   string   // what the user asked for
	within  []string // the directories being copied, against loops
	entries int
	bytes   int64
	result  Result
}

// Pack writes names as a tree stream.
func (s Source) Pack(w io.Writer, names []string) (Result, error) {
	s.Top = symlinks.Follow(s.Top).End
	p := &packer{Source: s, stream: treestream.NewWriter(w)}
	for _, name := range hide.LoginFiles() {
		if info, err := os.Stat(filepath.Join(s.Top, name)); err == nil && s.IsHome {
			p.logins = append(p.logins, info)
		}
	}
	for _, p.named = range names {
		before := p.entries
		if err := p.add(p.named, filepath.Join(s.Top, p.named)); err != nil {
			return p.result, fmt.Errorf("copy: %s: %w", p.shown(p.named), err)
		}
		if p.entries > before {
			p.result.Names = append(p.result.Names, p.named)
		}
	}
	return p.result, p.stream.Close()
}

func (p *packer) shown(name string) string {
	if p.IsHome {
		name = "~/" + name
	}
	return escape.Text(name)
}

func (p *packer) skip(name, why string) error {
	if len(p.result.Warnings) < maxWarnings {
		p.result.Warnings = append(p.result.Warnings, "warning: "+p.shown(name)+" was not copied: "+why)
	}
	return nil
}

// add adds the host path source under name.
func (p *packer) add(name, source string) error {
	route := symlinks.Follow(source)
	planted := slices.IndexFunc(route.Links, func(link string) bool { return p.WasWritable(filepath.Dir(link)) })
	switch {
	case strings.EqualFold(path.Base(name), ".git"): // its config may hold credentials
		return nil
	case planted >= 0 && route.Links[planted] == source && name != p.named && !p.IsHome:
		return p.addLink(name, source)
	case planted >= 0:
		return p.skip(name, "a sandbox could have made the symlink "+escape.Text(route.Links[planted]))
	case errors.Is(route.Err, fs.ErrNotExist):
		return nil
	case route.Err != nil:
		return p.skip(name, route.Err.Error())
	case p.isLogin(name, route) && name == p.named:
		return p.skip(name, "it may hold an agent's login")
	case p.Withheld(route.End, route.Info.IsDir()) && name == p.named:
		return p.skip(name, "it is hidden, or Lazaret's own")
	case p.isLogin(name, route) || p.Withheld(route.End, route.Info.IsDir()):
		return nil
	case !route.Info.IsDir() && !route.Info.Mode().IsRegular():
		return p.skip(name, "it is no regular file")
	}
	if err := p.count(route.Info); err != nil {
		return err
	}
	file, err := Open(route.End)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if route.Info.IsDir() {
		return p.addDir(name, file, route)
	}
	return p.stream.File(name, file)
}

func (p *packer) isLogin(name string, route symlinks.Route) bool {
	if !p.IsHome {
		return false
	}
	resolved, inHome := strings.CutPrefix(route.End, p.Top+"/")
	isAlias := slices.ContainsFunc(p.logins, func(login fs.FileInfo) bool { return os.SameFile(login, route.Info) })
	return isAlias || hide.MayBeLogin(name, p.named) || inHome && hide.MayBeLogin(resolved, resolved)
}

func (p *packer) count(info fs.FileInfo) error {
	p.entries++
	if info.Mode().IsRegular() {
		p.bytes += info.Size()
	}
	if p.entries > maxEntries || p.bytes > maxBytes {
		return fail.New(fmt.Sprintf("the copies come to more than %d files or %d MiB", maxEntries, maxBytes>>20),
			"name less; for dependencies use `setup`, and for large data a volume")
	}
	return nil
}

// addLink copies a symlink as it is. In the sandbox it leads only to what is there anyway.
func (p *packer) addLink(name, source string) error {
	parent, err := Open(filepath.Dir(source))
	if err != nil {
		return err
	}
	defer func() { _ = parent.Close() }()
	target := make([]byte, unix.PathMax)
	length, err := unix.Readlinkat(int(parent.Fd()), filepath.Base(source), target)
	if err != nil {
		return err
	}
	info, err := os.Lstat(source)
	if err == nil {
		err = p.count(info)
	}
	if err != nil {
		return err
	}
	return p.stream.Symlink(name, string(target[:length]), info)
}

func (p *packer) addDir(name string, dir *os.File, route symlinks.Route) error {
	if slices.ContainsFunc(p.within, func(open string) bool { return subpath.Within(open, route.End) }) {
		return p.skip(name, "it leads back to a directory above it")
	}
	p.within = append(p.within, route.End)
	defer func() { p.within = p.within[:len(p.within)-1] }()
	entries, err := dir.Readdirnames(-1)
	if err == nil {
		err = p.stream.Dir(name, route.Info)
	}
	slices.Sort(entries)
	for i := 0; err == nil && i < len(entries); i++ {
		err = p.add(path.Join(name, entries[i]), filepath.Join(route.End, entries[i]))
	}
	return err
}

// Open opens a path for reading, and fails if any part of it is a symlink. It does not block on a FIFO.
func Open(path string) (*os.File, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{
		Flags: unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// Send packs names, and has receive read the stream as it is made.
func (s Source) Send(names []string, receive func(io.Reader) error) (Result, error) {
	reader, writer := io.Pipe()
	received := make(chan error, 1)
	go func() {
		err := receive(reader)
		_ = reader.Close()
		received <- err
	}()
	result, err := s.Pack(writer, names)
	_ = writer.CloseWithError(err)
	if failure := <-received; err == nil || errors.Is(err, io.ErrClosedPipe) {
		return result, failure
	}
	return result, err
}
