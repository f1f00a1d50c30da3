// Package transaction changes the user's files, index and HEAD together or not at all.
//
// New files are made in a holding directory and renamed into place. Old ones are renamed into that directory, and
// deleted only at the end. The whole list of steps is journalled before the first, so that this process, or after a
// kill the next one, can take them back. The change counts from the moment that the top repository's HEAD moves, or
// without a repository from the moment that the journal says so.
package transaction

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/workspace/filetree"
)

// Options says what is to be changed.
type Options struct {
	StateDir string
	Top      string   // the project
	What     string   // for messages, such as "merge"
	Shelters []string // directories that no sandbox can write, for the holding directory
	Exposed  bool     // a sandbox can write the project now, so nothing may be held in it
	Tell     func(line string)
}

// ErrUnchanged is part of the error of a transaction that failed, and has left everything as it was.
var ErrUnchanged = errors.New("nothing was changed")

// ErrStuck is part of the error of one that could be neither finished nor taken back.
var ErrStuck = errors.New("is left half done")

// Transaction is one change.
type Transaction struct {
	Options
	record
	journal *journal
	tree    filetree.Tree
	holding map[mount]string

	// between is called wherever a failure or a kill leaves a different state. Tests inject them there.
	between func(point string) error
}

// Run commits what change does, or if anything fails takes it back. change plans the steps, and calls Apply.
// The end of ctx counts as a failure until the commit.
func Run(ctx context.Context, options Options, change func(*Transaction) error) error {
	t, err := begin(ctx, options)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnchanged, err)
	}
	return t.run(ctx, change)
}

func (t *Transaction) run(ctx context.Context, change func(*Transaction) error) error {
	defer t.tree.Close()
	cause := change(t)
	if cause == nil {
		cause = t.commit(ctx)
	}
	committed, err := t.conclude(context.WithoutCancel(ctx))
	if err != nil {
		t.journal.lock.Release() // it stays for the next try
		return errors.Join(t.stuck(err), cause)
	}
	err = t.journal.remove()
	if committed {
		return err
	}
	return explain(fmt.Errorf("%w: %w", ErrUnchanged, cause))
}

func explain(err error) error {
	switch {
	case fail.HintOf(err) != "":
		return err
	case errors.Is(err, fs.ErrPermission):
		return fail.Hint(err, "make the folder that holds it writable, then try again")
	case strings.Contains(strings.ToLower(err.Error()), unix.ENOSPC.Error()): // from git too
		return fail.Hint(err, "make room on the disk, then try again")
	}
	return err
}

// begin waits for any other transaction in the project, and first deals with one that was cut short.
func begin(ctx context.Context, options Options) (*Transaction, error) {
	j, err := takeJournal(ctx, journalDir(options.StateDir, options.Top))
	if err != nil {
		return nil, fail.Hint(fmt.Errorf("cannot start the %s: %w", options.What, err),
			"check that "+options.StateDir+" is writable, and that its disk has room")
	}
	t := newTransaction(options, j)
	if err := t.recoverEarlier(ctx, options.Top); err != nil {
		j.lock.Release()
		return nil, err
	}
	t.record = record{Format: format, ID: strings.ToLower(rand.Text()[:12]), Name: options.What, Project: options.Top}
	if t.tree, err = filetree.Open(options.Top); err == nil {
		t.ProjectStamp, err = t.tree.Stat(".")
	}
	if err != nil {
		t.tree.Close()
		return nil, errors.Join(err, j.remove())
	}
	return t, nil
}

func newTransaction(options Options, j *journal) *Transaction {
	return &Transaction{
		Options: options, journal: j, holding: map[mount]string{}, between: func(string) error { return nil },
	}
}

// proceed is the gate before each thing that can still be taken back.
func (t *Transaction) proceed(ctx context.Context, point string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return t.between(point)
}

// Apply journals the planned steps, and takes them.
func (t *Transaction) Apply(ctx context.Context) error {
	if err := t.proceed(ctx, "journal the steps"); err != nil {
		return err
	}
	if err := t.journal.write(t.record, durable); err != nil {
		return err
	}
	for i, s := range t.Steps {
		if err := t.proceed(ctx, fmt.Sprintf("step %d", i)); err != nil {
			return err
		}
		if err := s.take(t.tree); err != nil {
			return err
		}
	}
	return nil
}

// commit moves each HEAD, the top's last.
func (t *Transaction) commit(ctx context.Context) error {
	if err := t.proceed(ctx, "commit"); err != nil {
		return err
	}
	if len(t.Repos) == 0 {
		return t.journal.enter(done)
	}
	if err := t.journal.enter(moving); err != nil {
		return err
	}
	return t.moveHeads(ctx)
}

func (t *Transaction) stuck(err error) error {
	return fail.Hint(fmt.Errorf("the %s in %s %w: %w", t.Name, t.Project, ErrStuck, err),
		"remove that cause; the next lazaret-launch command then puts it right")
}

// conclude may be cut short anywhere, and run again.
func (t *Transaction) conclude(ctx context.Context) (committed bool, err error) {
	if t.journal.phase == moving {
		if committed, err = t.topHasMoved(ctx); err != nil {
			return false, err
		}
	}
	committed = committed || t.journal.phase == done
	switch {
	case committed:
		err = t.finish(ctx)
	case t.journal.phase == open || t.journal.phase == moving:
		err = t.takeBack(ctx)
	}
	if err != nil {
		return committed, err
	}
	return committed, t.clearAway()
}

func (t *Transaction) finish(ctx context.Context) error {
	if err := t.between("note the commit"); err != nil {
		return err
	}
	if err := t.journal.enter(done); err != nil {
		return err
	}
	for _, r := range t.Repos {
		if err := t.between("install an index"); err != nil {
			return err
		}
		if err := t.installIndex(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

func (t *Transaction) takeBack(ctx context.Context) error {
	if t.journal.phase == moving {
		if err := t.moveHeadsBack(ctx); err != nil {
			return err
		}
	}
	for i := len(t.Steps) - 1; i >= 0; i-- {
		if err := t.between(fmt.Sprintf("take back step %d", i)); err != nil {
			return err
		}
		if err := t.Steps[i].takeBack(t.tree, t.ID, t.Tell); err != nil {
			return err
		}
	}
	return t.journal.enter(undone)
}

func (t *Transaction) clearAway() error {
	for _, r := range t.Repos {
		if err := t.between("unlock an index"); err != nil {
			return err
		}
		if err := t.unlockIndex(r); err != nil {
			return err
		}
	}
	for _, dir := range t.Holds {
		if err := t.between("remove a holding directory"); err != nil {
			return err
		}
		if err := t.removeHold(dir); err != nil {
			return err
		}
	}
	return nil
}
