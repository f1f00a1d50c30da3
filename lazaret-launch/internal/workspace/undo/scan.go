package undo

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/policy/attributes"
	"lazaret/policy/hide"
	"lazaret/policy/ignore"
)

// Scope is which files a save covers. Every later look at the project uses it, whatever rules a sandbox has written.
type Scope struct {
	Skip    []string          // what is hidden, and the directories that something else is mounted on
	Roots   map[string]string // the directories of repositories, where the rules start afresh with this text
	Rules   map[string]string // each directory's .gitignore
	Tracked map[string]bool   // what git tracks at and below ignored directories
	Closed  map[string]bool   // directories that could not be read
	Opened  map[string]bool   // ignored directories whose files are saved all the same
	Hiding  hide.Settings

	converts bool // a .gitattributes that may not be committed asks for a conversion
}

// scanner lists a project. With tracked it works the scope out as it goes, and without it follows the scope.
type scanner struct {
	Project
	tree    filetree.Tree
	tracked *tracked
	walker  *filetree.Walker

	mu      sync.Mutex // guards entries, and scope while it is worked out
	scope   Scope
	batches [][]Entry
	count   int
	odd     []filetree.Item // files with several names, or with an owner from outside the user's ids
}

func (p Project) newSurvey(tree filetree.Tree, t *tracked, skip []string) *scanner {
	return &scanner{Project: p, tree: tree, tracked: t, scope: Scope{
		Skip: skip, Roots: map[string]string{}, Rules: map[string]string{},
		Tracked: map[string]bool{}, Closed: map[string]bool{}, Opened: map[string]bool{},
	}}
}

// rescan lists the project by the rules of an earlier moment.
func (p Project) rescan(ctx context.Context, tree filetree.Tree, scope Scope) ([]Entry, error) {
	return (&scanner{Project: p, tree: tree, scope: scope}).run(ctx)
}

func (s *scanner) run(ctx context.Context) ([]Entry, error) {
	items, err := s.tree.List(".")
	if err != nil {
		return nil, err
	}
	s.walker = filetree.NewWalker()
	s.visit(ctx, ".", items, nil, false)
	s.walker.Wait()
	if s.count > maxEntries {
		return nil, fmt.Errorf("%s has more than %d files outside ignored directories", s.Top, maxEntries)
	}
	return withoutMountPoints(merged(s.batches), s.MountPoints), context.Cause(ctx)
}

// merged joins sorted batches. Once they stand in order, little is out of place, and a stable sort is quick at that.
func merged(batches [][]Entry) []Entry {
	slices.SortFunc(batches, func(a, b []Entry) int { return byPath(a[0], b[0]) })
	entries := slices.Concat(batches...)
	slices.SortStableFunc(entries, byPath)
	return entries
}

func byPath(a, b Entry) int { return strings.Compare(a.Path, b.Path) }

// add returns false once there are too many.
func (s *scanner) add(entries ...Entry) bool {
	slices.SortFunc(entries, byPath)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(entries) > 0 {
		s.batches, s.count = append(s.batches, entries), s.count+len(entries)
	}
	return s.count <= maxEntries
}

func (s *scanner) visit(ctx context.Context, dir string, items []filetree.Item, rules ignore.Rules, ignored bool) {
	if s.tracked != nil {
		s.noteRules(dir, items)
	}
	rules, isRoot := s.rulesOf(dir, rules)
	ignored = ignored && !isRoot
	listsAll := !ignored || s.isOpened(dir)
	files := make([]Entry, 0, len(items))
	var dirs []filetree.Item
	for _, item := range items {
		entry := Entry{Path: item.Path, Stamp: item.Stamp}
		switch {
		case slices.Contains(s.scope.Skip, item.Path), ignored && !s.isTracked(item.Path) && !listsAll:
			continue
		case isDotGit(item.Path):
			entry.Keeping = Repository
		case item.IsDir():
			dirs = append(dirs, item)
			continue
		case !entry.IsFile():
			entry.Keeping = Special
		case item.IsRegular() && (item.Links > 1 || item.Owner == strangerID):
			s.mu.Lock()
			s.odd = append(s.odd, item)
			s.mu.Unlock()
		}
		files = append(files, entry)
	}
	if !s.add(files...) || ctx.Err() != nil {
		return
	}
	for _, item := range dirs {
		matches, _ := rules.Match(item.Path, true)
		s.walker.Go(func() { s.enter(ctx, item, rules, ignored || matches) })
	}
}

func isDotGit(name string) bool {
	return strings.EqualFold(name[strings.LastIndexByte(name, '/')+1:], ".git")
}

func (s *scanner) enter(ctx context.Context, dir filetree.Item, rules ignore.Rules, ignored bool) {
	entry := Entry{Path: dir.Path, Stamp: dir.Stamp}
	if ignored {
		ignored = s.isTracked(dir.Path) // each directory in it is then judged by itself
		if s.tracked != nil && (ignored || s.isSmall(dir.Path)) {
			s.mu.Lock()
			s.scope.Opened[dir.Path] = true
			s.mu.Unlock()
		}
		if !s.isOpened(dir.Path) {
			entry.Keeping = IgnoredDir
		}
		if entry.Keeping == IgnoredDir && !ignored {
			s.add(entry)
			return
		}
	}
	var items []filetree.Item
	err := s.tree.Insist(dir.Path, func() (err error) {
		items, err = s.tree.List(dir.Path)
		return err
	})
	if filetree.Missing(err) {
		return
	}
	if s.isClosed(dir.Path, err) {
		entry.Keeping, items = Unreadable, nil
	}
	s.add(entry)
	s.visit(ctx, dir.Path, items, rules, ignored)
}

func (s *scanner) isOpened(dir string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.scope.Opened[dir]
}

func (s *scanner) isClosed(dir string, err error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tracked != nil && err != nil {
		s.scope.Closed[dir] = true
	}
	return err != nil || s.scope.Closed[dir]
}

func (s *scanner) isTracked(name string) bool {
	found := s.tracked != nil && s.tracked.has(name)
	s.mu.Lock()
	defer s.mu.Unlock()
	if found {
		s.scope.Tracked[name] = true
	}
	return s.scope.Tracked[name]
}

func (s *scanner) rulesOf(dir string, inherited ignore.Rules) (rules ignore.Rules, isRoot bool) {
	s.mu.Lock()
	outer, isRoot := s.scope.Roots[dir]
	own := s.scope.Rules[dir]
	s.mu.Unlock()
	if isRoot {
		inherited = ignore.Rules{}.With(dir, outer)
	}
	return inherited.With(dir, own), isRoot
}

func (s *scanner) noteRules(dir string, items []filetree.Item) {
	for _, item := range items {
		base := item.Path[strings.LastIndexByte(item.Path, '/')+1:]
		if base != ".git" && base != ignore.File && base != attributes.File {
			continue
		}
		text := s.readRules(item)
		s.mu.Lock()
		switch base {
		case ignore.File:
			s.scope.Rules[dir] = text
		case attributes.File:
			s.scope.converts = s.scope.converts || attributes.MayConvert(nil, map[string]string{dir: text})
		default:
			s.scope.Roots[dir] = text
		}
		s.mu.Unlock()
	}
}

// readRules returns a file's text, or for a .git the rules of its repository. Rules that cannot be read ignore nothing.
func (s *scanner) readRules(item filetree.Item) string {
	if isDotGit(item.Path) {
		if host := s.hostOf(item.Path); host != nil && path.Clean(host.Subdir) == path.Dir(item.Path) {
			return changes.Excludes(host)
		}
		return ""
	}
	return s.tree.Head(item.Path, maxRules)
}

// withoutMountPoints leaves out each that is still empty, the deepest first.
func withoutMountPoints(entries []Entry, points []string) []Entry {
	for _, name := range slices.Backward(slices.Sorted(slices.Values(points))) {
		i, found := search(entries, name)
		if found && len(below(entries, name)) == 0 && (entries[i].Stamp.IsDir() || entries[i].Stamp.Size == 0) {
			entries = slices.Delete(entries, i, i+1)
		}
	}
	return entries
}

func search(entries []Entry, name string) (int, bool) {
	return slices.BinarySearchFunc(entries, name, func(e Entry, name string) int {
		return strings.Compare(e.Path, name)
	})
}

// find returns the entry at name, or the zero Entry.
func find(entries []Entry, name string) Entry {
	if i, found := search(entries, name); found {
		return entries[i]
	}
	return Entry{}
}

// below returns the entries inside a directory.
func below(entries []Entry, dir string) []Entry {
	first, _ := search(entries, dir+"/")
	end, _ := search(entries, dir+"0") // the byte after the slash
	return entries[first:end]
}
