package undo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/policy/hide"
	"lazaret/policy/subpath"
)

// ErrNothingAtStake says that the disk has no room for a save, and that there was no uncommitted file to put in it.
var ErrNothingAtStake = errors.New("the disk is full")

// Draft is the save of a launch, in the making. The sandbox's mounts depend on its listing, and only its command on
// the copies. Call Leave, Shields and Keep in that order; Close it in any case.
type Draft struct {
	keeper
	save   *Save
	odd    []filetree.Item
	hidden []string
	toCopy func() ([]*Entry, error)
}

// Begin lists the files for a launch of name, but for the directories in skip, which the sandbox cannot reach.
func (p Project) Begin(ctx context.Context, name string, skip []string) (*Draft, error) {
	tree, err := filetree.Open(p.Top)
	if err != nil {
		return nil, p.cannotSave(err)
	}
	d := &Draft{keeper: keeper{Project: p, tree: tree, tracked: newTracked(ctx, p)}, save: p.newSave(name)}
	if saves := p.Store.numbers(); len(saves) == 0 || !p.Store.hasHeads(saves[0], d.save.Heads) {
		d.tracked.prefetch()
	}
	survey := p.newSurvey(tree, d.tracked, skip)
	if d.save.Entries, err = survey.run(ctx); err != nil {
		d.Close()
		return nil, p.cannotSave(err)
	}
	d.save.Scope, d.odd = survey.scope, survey.odd
	d.toCopy = sync.OnceValues(func() ([]*Entry, error) {
		d.earlier = p.Store.newest()
		return d.sort(ctx, d.save)
	})
	return d, nil
}

func (p Project) cannotSave(err error) error {
	return fail.Hint(fmt.Errorf("cannot save your uncommitted files for undo: %w", err),
		"check that the disk under "+string(p.Store)+" has room, or use --branch")
}

// Leave takes out what is hidden, and the mount points that other sandboxes have made meanwhile.
func (d *Draft) Leave(settings hide.Settings, hidden, mountPoints []string) {
	d.save.Scope.Hiding, d.hidden = settings, hidden
	d.save.Scope.Skip = slices.Concat(d.save.Scope.Skip, hidden)
	entries := slices.DeleteFunc(d.save.Entries, func(e Entry) bool { return subpath.Within(e.Path, hidden...) })
	d.save.Entries = withoutMountPoints(entries, mountPoints)
}

// Keep copies the files, and stores the save.
func (d *Draft) Keep(ctx context.Context) (*Save, error) {
	if err := d.keep(ctx); err != nil {
		return nil, d.cannotSave(err)
	}
	return d.save, nil
}

func (d *Draft) keep(ctx context.Context) error {
	lock, err := d.Store.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Release()
	defer d.Store.prune()
	toCopy, err := d.toCopy()
	if err == nil {
		err = eachAtOnce(ctx, toCopy, d.copy)
	}
	if err != nil {
		return err
	}
	err = d.Store.write(d.save)
	if errors.Is(err, syscall.ENOSPC) && len(toCopy) == 0 {
		return ErrNothingAtStake
	} else if err != nil {
		return err
	}
	d.scrub()
	// Launches that find nothing changed must not push the saves that differ out of the store.
	if d.earlier.Name == d.save.Name && !d.earlier.ByUndo && slices.Equal(d.earlier.Entries, d.save.Entries) {
		d.Store.remove(d.earlier.Number)
	}
	return nil
}

// Close ends the draft's work.
func (d *Draft) Close() {
	d.tracked.wait()
	d.tree.Close()
}
