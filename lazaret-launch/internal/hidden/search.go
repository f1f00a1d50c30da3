package hidden

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/symlinks"
	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/hide"
	"lazaret/policy/subpath"
)

// search is one look through a project.
type search struct {
	*Set
	tree filetree.Tree

	mu         sync.Mutex
	candidates []candidate
	unseen     map[string]int // by identity, how many names of a hidden file have not been met
}

// candidate is an entry with a telling name.
type candidate struct {
	name     string
	kind     fs.FileMode
	isPicked bool
}

// Search finds the hidden files. isTracked tells what the user's git tracks; without it, the last launch's answers
// count. Hard links and moved files are also looked for in the directories of elsewhere.
func (s *Set) Search(isTracked func(name string) bool, elsewhere ...string) error {
	tree, err := filetree.Open(s.top)
	if err != nil {
		return err
	}
	defer tree.Close()
	if isTracked != nil {
		s.isTracked = isTracked
	}
	s.identities = map[string]string{}
	x := &search{Set: s, tree: tree, unseen: map[string]int{}}
	if err := walk(tree, s.top, ".", x.visit); err != nil {
		return err
	}
	x.recall()
	tracked := map[string]bool{}
	for _, c := range x.candidates {
		if !c.isPicked && s.isTracked(c.name) {
			tracked[c.name] = true
		}
		if err := x.judge(c); err != nil {
			return err
		}
	}
	s.record.Tracked = tracked
	for _, top := range append([]string{s.top}, elsewhere...) {
		if err := x.findOtherNames(top); err != nil {
			return err
		}
	}
	return nil
}

// walk fails on a directory that it cannot read, unless that is closed to its owner: then only a process in Podman's
// namespace could take anything from it, and such a process can read it.
func walk(tree filetree.Tree, top, dir string, visit func(*filetree.Folder) []string) error {
	for _, miss := range (&filetree.Walk{Visit: visit}).Run(tree, dir) {
		if !errors.Is(miss.Err, filetree.ErrClosed) {
			return fail.Hint(fmt.Errorf("%s: %w", escape.Quote(filepath.Join(top, miss.Path)), miss.Err),
				"remove that directory")
		}
	}
	return nil
}

// visit leaves out only what is named .git. A directory that merely looks like git's could be a sandbox's doing.
func (x *search) visit(f *filetree.Folder) (below []string) {
	patterns := x.Rules.Hide
	for _, entry := range f.Entries {
		c := candidate{name: f.Join(entry.Name()), kind: entry.Type()}
		c.isPicked = patterns.Match(c.name, entry.IsDir()) || c.kind == fs.ModeSymlink && patterns.Match(c.name, true)
		switch {
		case strings.EqualFold(entry.Name(), ".git"):
		case c.isPicked || !entry.IsDir() && hide.Suspect(c.name) != hide.Unlikely:
			x.mu.Lock()
			x.candidates = append(x.candidates, c)
			x.mu.Unlock()
		case entry.IsDir() && (!patterns.Empty() || !hide.HoldsPackages(entry.Name())):
			below = append(below, entry.Name())
		}
	}
	return below
}

// recall adds what was hidden before, at its old name and wherever it has been moved.
func (x *search) recall() {
	for name, file := range x.record.Files {
		if !x.stillHides(name, file) {
			continue
		}
		route := symlinks.Follow(x.path(name))
		if route.Err == nil && len(route.Links) == 0 && (route.Info.IsDir() == file.IsDir) {
			x.add(name, file.Cause)
		}
		if !x.HasIdentity(file.Identity) && hostiledir.IsLasting(file.Identity) {
			x.identities[file.Identity], x.unseen[file.Identity] = file.Cause, 1
		}
	}
}

// judge adds what a candidate is or leads to, if that is to be hidden.
func (x *search) judge(c candidate) error {
	route := symlinks.Follow(x.path(c.name))
	name, cause := x.name(route.End), c.name
	isThere := route.Err == nil && !subpath.Within(x.top, route.End)
	if c.isPicked && !x.Rules.Hide.Match(c.name, false) {
		cause += "/"
	}
	if !c.isPicked && (!isThere || !route.Info.Mode().IsRegular() || !x.looksSecret(x.tree, cause, name)) {
		return nil
	}
	if c.kind == fs.ModeSymlink {
		x.links = append(x.links, c.name)
	}
	if !isThere {
		return nil
	}
	x.add(name, cause)
	if !route.Info.IsDir() || isOutside(name) {
		return nil
	}
	return walk(x.tree, x.top, name, func(f *filetree.Folder) (below []string) {
		x.mu.Lock()
		defer x.mu.Unlock()
		for _, entry := range f.Entries {
			if entry.IsDir() {
				below = append(below, entry.Name())
			} else if links := linksAt(f.FD, entry.Name()); links > 1 {
				x.meet(hostiledir.IdentityAt(f.FD, entry.Name()), cause, links)
			}
		}
		return below
	})
}

func (x *search) add(name, cause string) {
	earlier := x.files[name]
	if earlier == "" {
		x.meet(hostiledir.Identity(x.path(name)), cause, linksAt(unix.AT_FDCWD, x.path(name)))
	}
	if earlier == "" || !x.isPicked(earlier) && x.isPicked(cause) {
		x.files[name] = cause
	}
}

// meet counts one name of a hidden file.
func (x *search) meet(identity, cause string, links int) {
	if !x.HasIdentity(identity) {
		x.identities[identity], x.unseen[identity] = cause, links
	}
	x.unseen[identity]--
	if x.unseen[identity] <= 0 {
		delete(x.unseen, identity)
	}
}

// linksAt returns how many names a regular file has, and 1 for anything else.
func linksAt(dir int, name string) int {
	var stat unix.Stat_t
	if unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return 1
	}
	return int(stat.Nlink)
}

// findOtherNames looks at every entry under top, and so runs only while a name is missing.
func (x *search) findOtherNames(top string) error {
	if info, err := os.Stat(top); len(x.unseen) == 0 || err != nil || !info.IsDir() {
		return nil //nolint:nilerr // a volume that is missing fails its mount
	}
	tree, err := filetree.Open(top)
	if err != nil {
		return err
	}
	defer tree.Close()
	return walk(tree, top, ".", func(f *filetree.Folder) (below []string) {
		for _, entry := range f.Entries {
			cause := x.identities[hostiledir.IdentityAt(f.FD, entry.Name())]
			switch {
			case cause != "":
				x.addOtherName(x.name(filepath.Join(top, f.Join(entry.Name()))), cause)
			case entry.IsDir() && !strings.EqualFold(entry.Name(), ".git"):
				below = append(below, entry.Name())
			}
		}
		return below
	})
}

func (x *search) addOtherName(name, cause string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.files[name] == "" && x.stillHides(name, remembered{Cause: cause}) {
		x.files[name] = cause
	}
}
