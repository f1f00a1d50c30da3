package undo

import (
	"cmp"
	"context"
	"errors"
	"io"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"lazaret/lazaret-launch/internal/workspace/filetree"
)

// keeper makes sure that the content of a save's files can be had again.
type keeper struct {
	Project
	tree    filetree.Tree
	tracked *tracked
	earlier *Save // spares reading the files that have not changed since
}

// sort says where each file's content is to be, and returns the files to copy.
func (k keeper) sort(ctx context.Context, save *Save) ([]*Entry, error) {
	var toRead []*Entry
	sameHeads := k.earlier.sameHeads(save)
	for i, next := 0, 0; i < len(save.Entries); i++ {
		e := &save.Entries[i]
		for next < len(k.earlier.Entries) && k.earlier.Entries[next].Path < e.Path {
			next++
		}
		if !e.IsFile() || e.Keeping != Listed {
			continue
		}
		var was Entry
		if next < len(k.earlier.Entries) && k.earlier.vouches(k.earlier.Entries[next], *e) {
			was = k.earlier.Entries[next]
			e.ID = was.ID
		}
		if was.Keeping == InGit && sameHeads || k.knownInGit(e, !save.Scope.converts) {
			e.Keeping = InGit
		} else {
			toRead = append(toRead, e)
		}
	}
	if err := eachAtOnce(ctx, toRead, k.compareWithGit); err != nil {
		return nil, err
	}
	if len(toRead) > 0 {
		if _, err := k.tracked.load(); err != nil {
			return nil, err
		}
	}
	toCopy := slices.DeleteFunc(toRead, func(e *Entry) bool { return e.Keeping == InGit })
	return k.withinBounds(toCopy, save.ByUndo), nil
}

// vouches reports whether a file that the save lists as was is certain not to have changed.
func (s *Save) vouches(was, now Entry) bool {
	return was.Path == now.Path && was.Stamp == now.Stamp && was.Stamp.OlderThan(s.Time)
}

// knownInGit reports, without reading a file, whether HEAD has its exact bytes. It then sets the entry's ID.
func (k keeper) knownInGit(e *Entry, trustIndex bool) bool {
	repo, name := k.tracked.lookUp(e.Path)
	committed := repo.head[name]
	if !committed.IsBlob() {
		return false
	}
	if staged := repo.index[name]; trustIndex && repo.exact && staged.Entry == committed && staged.Vouches(e.Stamp) {
		e.ID = committed.ID
	}
	return e.ID == committed.ID
}

func (k keeper) compareWithGit(e *Entry) error {
	repo, name := k.tracked.lookUp(e.Path)
	if committed := repo.head[name]; committed.IsBlob() {
		if id, err := blobID(k.tree, len(committed.ID), *e); err == nil && id == committed.ID {
			e.ID, e.Keeping = id, InGit
		}
	}
	return nil
}

// withinBounds marks the files that are too many or too large, and returns the others. Small files come first: they
// are the likelier to be somebody's work. An undo is not charged for what it leaves as it is.
func (k keeper) withinBounds(files []*Entry, byUndo bool) []*Entry {
	slices.SortStableFunc(files, func(a, b *Entry) int { return cmp.Compare(a.Stamp.Size, b.Stamp.Size) })
	left := k.Bounds
	return slices.DeleteFunc(files, func(e *Entry) bool {
		switch {
		case byUndo && e.ID != "":
			return false
		case e.Stamp.Size > k.Bounds.File:
			e.ID, e.Keeping = "", TooLarge
		case e.Stamp.Size > left.Total || left.Files == 0:
			e.ID, e.Keeping = "", OverTotal
		default:
			left.Total -= e.Stamp.Size
			left.Files--
			return false
		}
		return true
	})
}

// copy fails only if the store cannot be written.
func (k keeper) copy(e *Entry) error {
	if len(e.ID) != filetree.SHA256 {
		e.ID, _ = blobID(k.tree, filetree.SHA256, *e) // if it fails, so does the opening below
	}
	e.Keeping = Copied
	if e.ID != "" && k.Store.holds(e.ID, e.Stamp.Size) {
		return nil
	}
	content, _, err := open(k.tree, *e)
	if err != nil {
		e.ID, e.Keeping = "", Unreadable
		return nil //nolint:nilerr // the launch names it
	}
	e.ID, e.Stamp.Size, err = k.Store.add(content, k.Bounds.File)
	return errors.Join(err, content.Close())
}

func open(tree filetree.Tree, e Entry) (content io.ReadCloser, size int64, err error) {
	err = tree.Insist(e.Path, func() error {
		content, size, err = tree.Content(e.item())
		return err
	})
	return content, size, err
}

func blobID(tree filetree.Tree, length int, e Entry) (id string, err error) {
	err = tree.Insist(e.Path, func() error {
		id, err = tree.BlobID(length, e.item())
		return err
	})
	return id, err
}

// eachAtOnce shares the entries out among the processors.
func eachAtOnce(ctx context.Context, entries []*Entry, act func(*Entry) error) error {
	group, ctx := errgroup.WithContext(ctx)
	workers := min(runtime.GOMAXPROCS(0), len(entries))
	for first := range workers {
		group.Go(func() error {
			for i := first; i < len(entries); i += workers {
				if err := cmp.Or(context.Cause(ctx), act(entries[i])); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
