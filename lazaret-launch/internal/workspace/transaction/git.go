package transaction

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
)

// Move takes a repository's HEAD to another commit.
type Move struct {
	To        string
	Reason    string // for the reflog
	IndexInfo string // how the index changes, for `git update-index -z --index-info`
}

// repository is one Move, and where it happens.
type repository struct {
	Move                          Move
	From                          string // "" before the first commit
	Ref                           string // the branch, or HEAD if there is none
	Top, GitDir, CommonDir, Index string

	host  *hostgit.Repo
	moved bool
}

func (t *Transaction) draft(r *repository) string { return r.Index + ".lazaret-" + t.ID }

// lockText tells our lock on the index from one that git made.
func (t *Transaction) lockText() string { return "lazaret " + t.ID + "\n" }

// Include takes git's lock on a repository's index, and plans its move. The top repository comes first.
// The caller writes the new index to the file draft.
func (t *Transaction) Include(ctx context.Context, host *hostgit.Repo, move Move) (draft string, err error) {
	r := &repository{
		Move: move, From: host.Head, Ref: "HEAD", host: host,
		Top: host.Top, GitDir: host.GitDir, CommonDir: host.CommonDir, Index: host.Path("index"),
	}
	if branch, _ := host.Line(ctx, "symbolic-ref", "--quiet", "HEAD"); branch != "" { // it fails if HEAD is detached
		r.Ref = branch
	}
	if i := slices.IndexFunc(r.refLocks(), exists); i >= 0 {
		return "", locked(r.refLocks()[i])
	}
	t.Repos = append(t.Repos, r)
	if err := t.journal.write(t.record, quick); err != nil {
		return "", err
	}
	if err := t.lockIndex(ctx, r); err != nil {
		return "", err
	}
	// The user may have gone on working while a question was open.
	head, err := r.read(ctx, "HEAD")
	if err == nil && (head != r.From || host.Branch != "" && host.Branch != r.Ref) {
		err = fail.New("HEAD has just moved", "try again")
	}
	return t.draft(r), err
}

func locked(file string) error {
	return fail.New(file+" exists", "another git command is running; if none is, remove that file")
}

// lockIndex renames a finished file into place, so that no kill can leave a lock that is not marked as ours.
func (t *Transaction) lockIndex(ctx context.Context, r *repository) error {
	if err := t.proceed(ctx, "prepare the lock"); err != nil {
		return err
	}
	if err := os.WriteFile(t.draft(r), []byte(t.lockText()), 0o600); err != nil {
		return err
	}
	if err := t.proceed(ctx, "lock the index"); err != nil {
		return err
	}
	err := renameNew(t.draft(r), unix.AT_FDCWD, r.Index+".lock")
	if errors.Is(err, fs.ErrExist) {
		return locked(r.Index + ".lock")
	}
	return err
}

func (t *Transaction) holdsIndex(r *repository) bool {
	text, err := os.ReadFile(r.Index + ".lock")
	return err == nil && string(text) == t.lockText()
}

func (t *Transaction) unlockIndex(r *repository) error {
	files := []string{t.draft(r) + ".lock", t.draft(r)}
	if t.holdsIndex(r) {
		files = append(files, r.Index+".lock")
	}
	for _, file := range files {
		if err := os.Remove(file); err != nil && exists(file) {
			return err
		}
	}
	return nil
}

// installIndex copes with a user who removed the lock after a kill, and went on with the old index.
func (t *Transaction) installIndex(ctx context.Context, r *repository) error {
	if !exists(t.draft(r)) {
		return nil
	}
	if t.holdsIndex(r) {
		return os.Rename(t.draft(r), r.Index)
	}
	if head, err := r.read(ctx, "HEAD"); err != nil || head != r.Move.To {
		return err
	}
	_, err := r.host.Input(r.Move.IndexInfo).Run(ctx, "update-index", "-z", "--index-info")
	return err
}

// read returns where a ref is, or "".
func (r *repository) read(ctx context.Context, ref string) (string, error) {
	id, err := r.host.Line(ctx, "rev-parse", "--quiet", "--verify", ref)
	if hostgit.No(err) {
		return "", nil
	}
	return id, err
}

// updateRef lends git the journal's lock as its stdin. If this process is killed, recovery so waits for that git.
func (t *Transaction) updateRef(ctx context.Context, r *repository, args ...string) error {
	now := time.Now()
	_ = os.Chtimes(t.journal.file(), now, now) // see clearRefLocks
	args = append([]string{"update-ref"}, args...)
	err := r.host.Stream(context.WithoutCancel(ctx), t.journal.lock.File, nil, args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && !exit.Exited() {
		t.clearRefLocks()
	}
	return err
}

func (t *Transaction) moveHeads(ctx context.Context) error {
	for _, r := range slices.Backward(t.Repos) {
		if err := t.proceed(ctx, "move a HEAD"); err != nil {
			return err
		}
		err := t.updateRef(ctx, r, "-m", "lazaret: "+r.Move.Reason, "HEAD", r.Move.To, r.From)
		if err == nil {
			r.moved = true
		} else if at, _ := r.read(context.WithoutCancel(ctx), r.Ref); at != r.Move.To { // git may fail after the move
			return err
		}
	}
	for _, r := range t.Repos {
		if r.From != "" {
			_ = t.updateRef(ctx, r, "ORIG_HEAD", r.From) // a convenience: the reflog has it too
		}
	}
	return nil
}

func (t *Transaction) topHasMoved(ctx context.Context) (bool, error) {
	top := t.Repos[0]
	if top.moved {
		return true, nil
	}
	at, err := top.read(ctx, top.Ref)
	return err == nil && at != top.From && top.host.Contains(ctx, at, top.Move.To), err
}

func (t *Transaction) moveHeadsBack(ctx context.Context) error {
	for _, r := range t.Repos[1:] {
		if err := t.between("move a HEAD back"); err != nil {
			return err
		}
		at, err := r.read(ctx, r.Ref)
		if err == nil && at == r.Move.To {
			err = t.updateRef(ctx, r, "-m", "lazaret: undo "+r.Move.Reason, r.Ref, r.From, at)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// refLocks lists what git locks to move HEAD.
func (r *repository) refLocks() []string {
	return []string{
		filepath.Join(r.GitDir, "HEAD.lock"), filepath.Join(r.CommonDir, r.Ref+".lock"),
		filepath.Join(r.GitDir, "reftable", "tables.list.lock"),
		filepath.Join(r.CommonDir, "reftable", "tables.list.lock"),
	}
}

// clearRefLocks removes what a killed `git update-ref` of ours left: a lock that was made just after the journal's
// time, and that nobody lets go of.
func (t *Transaction) clearRefLocks() {
	noted, err := os.Stat(t.journal.file())
	if err != nil {
		return
	}
	const coarseClock = 2 * time.Second
	for _, r := range t.Repos {
		for _, file := range append(r.refLocks(), filepath.Join(r.GitDir, "ORIG_HEAD.lock")) {
			lock, err := os.Lstat(file)
			if err != nil {
				continue
			}
			if age := lock.ModTime().Sub(noted.ModTime()); age < -coarseClock || age > refLockWindow {
				continue
			}
			time.Sleep(refLockLife)
			if still, err := os.Lstat(file); err == nil && still.ModTime().Equal(lock.ModTime()) {
				_ = os.Remove(file) // if it stays, git says so
			}
		}
	}
}

// openRepositories finds the repositories of a transaction that another process began.
func (t *Transaction) openRepositories(ctx context.Context) error {
	if len(t.Repos) == 0 {
		return nil
	}
	hosts, err := hostgit.OpenAll(ctx, t.Repos[0].Top)
	if err != nil {
		return err
	}
	for _, r := range t.Repos {
		i := slices.IndexFunc(hosts, func(host *hostgit.Repo) bool { return host.GitDir == r.GitDir })
		if i < 0 {
			return fmt.Errorf("the repository %s is gone", r.GitDir)
		}
		r.host = hosts[i]
	}
	return nil
}
