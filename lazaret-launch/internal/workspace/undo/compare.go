package undo

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/policy/risk"
)

// Difference is one path that is not as it was saved. Either side may be the zero Entry.
type Difference struct {
	Path     string
	Was, Now Entry
}

// Comparison is a project's files beside a save. The closing lines, diff and undo all read this one answer.
type Comparison struct {
	Project
	Save        *Save
	Differences []Difference // sorted by path

	tree filetree.Tree
	now  []Entry
}

// Compare looks at the files. Close the Comparison afterwards.
func (p Project) Compare(ctx context.Context, save *Save) (*Comparison, error) {
	tree, err := filetree.Open(p.Top)
	if err != nil {
		return nil, err
	}
	c := &Comparison{Project: p, Save: save, tree: tree}
	if c.now, err = p.rescan(ctx, tree, save.Scope); err != nil {
		c.Close()
		return nil, err
	}
	for was, now := save.Entries, c.now; len(was)+len(now) > 0; {
		var d Difference
		if len(was) > 0 && (len(now) == 0 || was[0].Path <= now[0].Path) {
			d.Path, d.Was, was = was[0].Path, was[0], was[1:]
		}
		if len(now) > 0 && (d.Path == "" || d.Path == now[0].Path) {
			d.Path, d.Now, now = now[0].Path, now[0], now[1:]
		}
		if c.differs(d) {
			c.Differences = append(c.Differences, d)
		}
	}
	return c, nil
}

// StillAsSaved reports whether it is certain that nothing has changed at or below these paths.
func (p Project) StillAsSaved(save *Save, paths []string) bool {
	tree, err := filetree.Open(p.Top)
	if err != nil {
		return false
	}
	defer tree.Close()
	mayDiffer := func(was Entry) bool {
		now, _ := tree.Stat(was.Path)
		return !save.vouches(was, Entry{Path: was.Path, Stamp: now}) // which it does for what was and is missing
	}
	for _, name := range paths {
		was := Entry{Path: name, Stamp: find(save.Entries, name).Stamp}
		isCovered := !slices.Contains(save.Scope.Skip, name)
		if isCovered && (mayDiffer(was) || slices.ContainsFunc(below(save.Entries, name), mayDiffer)) {
			return false
		}
	}
	return true
}

// Close gives up the handle on the project.
func (c *Comparison) Close() { c.tree.Close() }

func (c *Comparison) differs(d Difference) bool {
	was, now := d.Was.Stamp, d.Now.Stamp
	switch {
	case isNothing(d.Was) && isNothing(d.Now):
		return false
	case !now.Exists():
		return !c.isUnseen(d.Path)
	case d.Was.Keeping == Repository && d.Now.Keeping == Repository:
		return false
	case was.Mode != now.Mode:
		return true
	case was.IsDir(), c.Save.vouches(d.Was, d.Now):
		return false
	case !d.Was.IsKept():
		return !was.SameAfterRename(now)
	case was.Size != now.Size:
		return true
	}
	id, err := blobID(c.tree, len(d.Was.ID), d.Now)
	return err != nil || id != d.Was.ID
}

// isNothing counts sockets and the like with absence: they hold nothing, and a program of the user's may need them.
func isNothing(e Entry) bool { return !e.Stamp.Exists() || e.Keeping == Special }

// isUnseen reports whether name lies in a directory that cannot be read now.
func (c *Comparison) isUnseen(name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if e := find(c.now, dir); e.Keeping == Unreadable {
			return true
		}
	}
	return false
}

// OpenNow opens the content that a file has now.
func (c *Comparison) OpenNow(e Entry) (io.ReadCloser, int64, error) { return open(c.tree, e) }

// ReadSaved hands over the saved content of each entry, with its place in the list. Content that has been lost is
// passed over.
func (c *Comparison) ReadSaved(
	ctx context.Context, entries []Entry, each func(i int, size int64, content io.Reader) error,
) error {
	inGit := map[*hostgit.Repo][]int{}
	for i, e := range entries {
		if host := c.hostOf(e.Path); e.Keeping == InGit && host != nil {
			inGit[host] = append(inGit[host], i)
		} else if e.Keeping == Copied && c.Store.holds(e.ID, e.Stamp.Size) {
			file, err := os.Open(c.Store.copyFile(e.ID))
			if err != nil {
				return err
			}
			if err := errors.Join(each(i, e.Stamp.Size, file), file.Close()); err != nil {
				return err
			}
		}
	}
	for host, places := range inGit {
		ids := make([]string, len(places))
		for n, i := range places {
			ids[n] = entries[i].ID
		}
		err := changes.ReadBlobs(ctx, host.Git, ids, func(n int, size int64, content io.Reader) error {
			return each(places[n], size, content)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// News returns the differences, less those in a tool's own cache that git ignores.
func (c *Comparison) News() []Difference {
	return slices.DeleteFunc(slices.Clone(c.Differences), func(d Difference) bool {
		return c.Save.IgnoredDirOf(d.Path) != "" && risk.InCache(d.Path)
	})
}

// IgnoredDirOf returns the outermost ignored directory that holds an untracked path, or "".
func (s *Save) IgnoredDirOf(name string) string {
	outermost := ""
	for dir := name; dir != "." && !s.Scope.Tracked[name]; dir = path.Dir(dir) {
		if s.Scope.Opened[dir] {
			outermost = dir
		}
	}
	return outermost
}

// ChangesBelow reports whether something inside dir differs.
func (c *Comparison) ChangesBelow(dir string) bool {
	i, _ := slices.BinarySearchFunc(c.Differences, dir+"/", func(d Difference, name string) int {
		return strings.Compare(d.Path, name)
	})
	return i < len(c.Differences) && strings.HasPrefix(c.Differences[i].Path, dir+"/")
}
