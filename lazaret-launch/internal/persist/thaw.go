package persist

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/atomicfile"
	"lazaret/lazaret-launch/internal/persist/clone"
)

func (f frozen) isOutdated() bool {
	info, err := os.Lstat(f.dir())
	sources := f.sources()
	return err != nil || f.key == draftKey || len(sources) == 0 || time.Since(info.ModTime()) > frozenLife ||
		slices.ContainsFunc(sources, func(s source) bool { return f.profile.layerNamed(s.Layer).source() != s })
}

// dropFrozen deletes the frozen layers that are doomed and not in use, and returns the rest.
func (p Profile) dropFrozen(running users, doomed func(frozen) bool) (kept []frozen) {
	for _, key := range p.records(frozenSuffix) {
		f := frozen{p, key}
		inUse := slices.ContainsFunc(running, func(u user) bool { return slices.Contains(u.layers, key+frozenSuffix) })
		if inUse || !doomed(f) {
			kept = append(kept, f)
			continue
		}
		// It first loses its name, so that no half of it is ever used.
		draft := frozen{p, draftKey}
		_ = os.RemoveAll(draft.dir())
		_ = os.Rename(f.dir(), draft.dir())
		_ = os.RemoveAll(draft.dir())
	}
	return kept
}

// thaw readies layers at rest for a sandbox that will write them. It leaves no frozen layer that shares their files.
func (p Profile) thaw(ctx context.Context, layers []*layer, running users) error {
	shares := func(f frozen, y *layer) bool {
		inode := y.source().Inode
		return slices.ContainsFunc(f.sources(), func(s source) bool { return s.Inode == inode && !s.InUse })
	}
	inUse := p.dropFrozen(running, func(f frozen) bool {
		return slices.ContainsFunc(layers, func(y *layer) bool { return shares(f, y) })
	})
	for _, y := range layers {
		if slices.ContainsFunc(inUse, func(f frozen) bool { return shares(f, y) }) {
			if err := y.replaceWithCopy(ctx); err != nil {
				return fmt.Errorf("cannot copy %s, which running sandboxes read: %w", y.changes(), err)
			}
		}
		_ = y.touch() // on a full disk, it is better to start
	}
	return nil
}

func (y *layer) replaceWithCopy(ctx context.Context) error {
	draft := filepath.Join(y.work(), "copy")
	defer os.RemoveAll(draft) // after the exchange, it is the original
	if err := errors.Join(os.RemoveAll(draft), os.Mkdir(draft, 0o700)); err != nil {
		return err
	}
	if err := errors.Join(clone.Tree(ctx, y.changes(), draft, clone.Copy), atomicfile.FlushDisk(draft)); err != nil {
		return err
	}
	return unix.Renameat2(unix.AT_FDCWD, draft, unix.AT_FDCWD, y.changes(), unix.RENAME_EXCHANGE)
}
