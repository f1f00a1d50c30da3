package transaction

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/policy/subpath"
)

// errElsewhere says that a journal's project is not where it was, as when its disk is not mounted.
var errElsewhere = errors.New("the project is not there")

// Recover finishes or takes back every transaction whose process died, and tells of each. It costs one look at a
// directory when there is none. A project that has been moved is found if here lies in it.
func Recover(ctx context.Context, stateDir, here string, tell func(line string)) error {
	entries, _ := os.ReadDir(journalsDir(stateDir)) // no directory, no journals
	var errs []error
	for _, entry := range entries {
		dir := filepath.Join(journalsDir(stateDir), entry.Name())
		errs = append(errs, recoverOne(ctx, Options{StateDir: stateDir, Tell: tell}, dir, here))
	}
	return errors.Join(errs...)
}

func recoverOne(ctx context.Context, options Options, dir, here string) error {
	patience, cancel := context.WithTimeout(ctx, recoveryWait)
	defer cancel()
	j, err := lockJournal(patience, dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, context.DeadlineExceeded) {
		return nil // it has ended, or is still under way
	} else if err != nil {
		return err
	}
	if err = newTransaction(options, j).recoverEarlier(ctx, here); err == nil {
		return j.remove()
	}
	j.lock.Release()
	if errors.Is(err, errElsewhere) {
		return nil
	}
	return err
}

// recoverEarlier concludes the transaction that the journal holds, if any, and leaves the journal empty.
func (t *Transaction) recoverEarlier(ctx context.Context, here string) (err error) {
	if t.journal.phase == "" {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	giveUp := "to give it up, remove " + t.journal.dir + "; old files may be kept in it"
	if t.record, err = records.Read(t.journal.file()); err != nil {
		return fail.Hint(fmt.Errorf("cannot read the journal of a merge or undo that was cut short: %w", err), giveUp)
	}
	if !t.locate(here) {
		return fail.Hint(fmt.Errorf("a %s was cut short in %s, and %w", t.Name, t.Project, errElsewhere), giveUp)
	}
	if t.tree, err = filetree.Open(t.Project); err != nil {
		return t.stuck(err)
	}
	defer t.tree.Close()
	if t.journal.phase == moving || t.journal.phase == done {
		if err := t.openRepositories(ctx); err != nil {
			return t.stuck(err)
		}
	}
	if t.journal.phase == moving {
		t.clearRefLocks()
	}
	committed, err := t.conclude(ctx)
	if err != nil {
		return t.stuck(err)
	}
	outcome := "everything is as it was before"
	if committed {
		outcome = "it is now complete"
	}
	t.Tell(fmt.Sprintf("the %s in %s was cut short; %s", t.Name, t.Project, outcome))
	return t.journal.forget()
}

// locate looks for the project where it was, then at and above here, and rewrites the record's paths to match.
func (t *Transaction) locate(here string) bool {
	isProject := func(dir string) bool {
		stamp, err := filetree.StatPath(dir)
		return err == nil && stamp.SameFile(t.ProjectStamp)
	}
	if isProject(t.Project) {
		return true
	}
	for ; !isProject(here); here = filepath.Dir(here) {
		if here == filepath.Dir(here) {
			// Some file systems number their inodes anew at each mount. They keep no time of birth.
			return t.ProjectStamp.Born == 0 && exists(t.Project)
		}
	}
	old := t.Project
	paths := []*string{&t.Project}
	for i := range t.Holds {
		paths = append(paths, &t.Holds[i])
	}
	for i := range t.Steps {
		paths = append(paths, &t.Steps[i].Held)
	}
	for _, r := range t.Repos {
		paths = append(paths, &r.Top, &r.GitDir, &r.CommonDir, &r.Index)
	}
	for _, name := range paths {
		if subpath.Within(*name, old) {
			*name = here + (*name)[len(old):]
		}
	}
	return true
}
