package review

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/policy/overwrite"
	"lazaret/policy/subpath"
)

// move takes one of the user's repositories, with its index and files, from HEAD to the result.
type move struct {
	span
	review *Review
	commit string
	shared bool // see overwrite.Path

	tree  filetree.Tree
	index map[string]changes.Indexed // of the changed paths at least
	// What decide found, and the index that it saw.
	indexStamp filetree.Stamp
	found      map[string]filetree.Stamp
	toWrite    []changes.Change

	draft string // the new index
}

// planMoves fails if the merge would cost the user something that is in no commit.
func (r *Review) planMoves(ctx context.Context, res *result) ([]*move, error) {
	var moves []*move
	for _, part := range res.moves {
		tree, err := filetree.Open(part.repo.Host.Top)
		if err != nil {
			return nil, err
		}
		r.cleanUp = append(r.cleanUp, tree.Close)
		_, agents := r.Latest.Head(part.repo)
		m := &move{span: part, review: r, commit: part.to, tree: tree}
		m.shared = r.Latest.Mode == shadow.InPlace && agents == part.to
		if err := m.decide(ctx); err != nil {
			return nil, fmt.Errorf("%snothing was merged, because %w", part.repo.Label(), err)
		}
		moves = append(moves, m)
	}
	return moves, nil
}

// decide works out which files are to be written. For the other changes, only the index is.
func (m *move) decide(ctx context.Context) error {
	paths, err := m.examine(ctx)
	if err != nil {
		return err
	}
	// Deletions first, since they can make room for the others.
	order := slices.Clone(m.changes)
	slices.SortStableFunc(order, func(a, b changes.Change) int { return cmp.Compare(a.New.Mode, b.New.Mode) })
	var blocked []string
	deleted := map[string]bool{}
	m.toWrite = nil
	for _, c := range order {
		p := paths[c.Path]
		p.Vacant = p.Found != overwrite.File && m.isVacant(c.Path, deleted)
		switch overwrite.Decide(p) {
		case overwrite.Write:
			m.toWrite, deleted[c.Path] = append(m.toWrite, c), p.Deleted
		case overwrite.RefuseStaged:
			blocked = append(blocked, c.Path+"  (staged)")
		case overwrite.RefuseFile:
			blocked = append(blocked, c.Path)
		case overwrite.Adopt:
		}
	}
	if len(blocked) > 0 {
		slices.Sort(blocked)
		return fail.New("it would overwrite uncommitted or ignored files of yours:\n"+list(blocked),
			"commit them, stash them or move them away, then merge again")
	}
	return nil
}

// examine gathers all that is known of each changed path, but whether it is vacant.
func (m *move) examine(ctx context.Context) (map[string]overwrite.Path, error) {
	added, err := m.readIndex(ctx)
	if err != nil {
		return nil, err
	}
	m.found = map[string]filetree.Stamp{}
	for _, c := range m.changes {
		if m.found[c.Path], err = m.tree.Stat(c.Path); err != nil && !filetree.Missing(err) {
			return nil, fail.Hint(err, "make that folder readable, then merge again")
		}
	}
	m.forgetAliases()
	contents := m.contents(ctx)
	paths := make(map[string]overwrite.Path, len(m.changes))
	for _, c := range m.changes {
		stamp := m.found[c.Path]
		displaces := c.Old.Mode == changes.Absent && slices.ContainsFunc(added, func(other string) bool {
			return other != c.Path && (subpath.Within(other, c.Path) || subpath.Within(c.Path, other))
		})
		p := overwrite.Path{
			Deleted: c.New.Mode == changes.Absent, Gitlink: c.New.Mode == changes.Gitlink,
			IndexIsOld: m.isStaged(c.Path, c.Old) && !displaces, IndexIsNew: m.isStaged(c.Path, c.New),
			FileIsOld: m.matches(stamp, contents[c.Path], c.Old), FileIsNew: m.matches(stamp, contents[c.Path], c.New),
			Shared: m.shared, Untouched: stamp.Changed <= m.review.Latest.Work.Since.UnixNano(),
		}
		if stamp.IsDir() {
			p.Found = overwrite.Directory
		} else if stamp.Exists() {
			p.Found = overwrite.File
		}
		paths[c.Path] = p
	}
	return paths, context.Cause(ctx)
}

// readIndex returns the paths that are staged and in no commit.
func (m *move) readIndex(ctx context.Context) (added []string, err error) {
	host := m.repo.Host
	m.indexStamp, _ = filetree.StatPath(host.Path("index")) // a new repository has none
	var names []string
	for _, c := range m.changes {
		names = append(names, c.Path)
	}
	if m.index, err = changes.ReadIndex(ctx, host.Git, host.Path("index"), names...); err != nil {
		return nil, err
	}
	staged, err := changes.Staged(ctx, host.Index(host.Path("index")), host.Head)
	for _, c := range staged {
		if c.New.Mode == changes.Unmerged {
			return nil, fail.New("your index has unresolved conflicts", "resolve them first; `git status` says how")
		}
		if c.Old.Mode == changes.Absent {
			added = append(added, c.Path)
		}
	}
	return added, err
}

func (m *move) isStaged(name string, e changes.Entry) bool {
	staged, exists := m.index[name]
	return staged.Entry == e || !exists && e.Mode == changes.Absent
}

// isVacant reports whether a file can be made at name at the cost of nothing but the deleted files.
func (m *move) isVacant(name string, deleted map[string]bool) bool {
	if m.found[name].IsDir() {
		_, empty := m.emptied(name, deleted)
		return empty
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if stamp, err := m.tree.Stat(dir); err == nil {
			return stamp.IsDir() || deleted[dir]
		}
	}
	return true
}

// emptied reports whether dir holds no file but the deleted ones. It returns the directories below it.
func (m *move) emptied(dir string, deleted map[string]bool) (dirs []filetree.Item, empty bool) {
	items, err := m.tree.List(dir)
	for _, item := range items {
		if !item.IsDir() {
			if !deleted[item.Path] {
				return nil, false
			}
			continue
		}
		below, empty := m.emptied(item.Path, deleted)
		if !empty {
			return nil, false
		}
		dirs = append(append(dirs, item), below...)
	}
	return dirs, err == nil
}
