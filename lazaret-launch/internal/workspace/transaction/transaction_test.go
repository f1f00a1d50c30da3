package transaction

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/gittest"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
)

func TestMain(m *testing.M) { gittest.Isolate(m) }

// scene is a repository and its submodule, each with a branch "next" to move to.
type scene struct {
	*gittest.User
	hosts    []*hostgit.Repo
	lists    [][]changes.Change
	targets  []string
	old, new string
	told     []string
}

// state prints the files, each index and HEAD, and any litter.
const state = `find . -name .git -prune -o -printf '%p %y %m %l\n' -type f -exec cat {} + | sort
	for dir in . lib; do git -C $dir rev-parse HEAD; git -C $dir ls-files -s; done
	find .git ../state -name '*.lock' -o -name '*lazaret*' -o -path '*/transactions/*'`

func newScene(t *testing.T, seed uint64) *scene {
	random := rand.New(rand.NewPCG(seed, 0))
	var before, after strings.Builder
	for i := range 3 {
		fmt.Fprintf(&before, "echo old%d >f%d; ", i, i)
		fmt.Fprintf(&after, []string{"echo new >f%d; ", "rm f%d; ", "ln -sf x f%d; ", "echo x >g%d; "}[random.IntN(4)], i)
	}
	s := &scene{User: gittest.NewUser(t, `mkdir ../state; git clone -q . ../lib; git submodule -q add ../lib lib
		mkdir gone; echo x >gone/x; `+before.String()+`git add .; git commit -qm old; git switch -qc next
		git -C lib switch -qc next; (cd lib; commit inner)
		rm -r gone; echo file >gone; mkdir made; echo y >made/y; `+after.String()+`git add -A; git commit -qm new`)}
	s.new = s.Sh(state)
	s.Sh("git switch -q main; git -C lib switch -q main; git branch start; git -C lib branch start; chmod 700 gone")
	s.old = s.Sh(state)
	git, err := hostgit.New(s.Project)
	gittest.Must(t, err)
	top, err := hostgit.Open(t.Context(), git, s.Project)
	gittest.Must(t, err)
	s.hosts = append([]*hostgit.Repo{top}, top.Submodules(t.Context())...)
	for _, host := range s.hosts {
		list, err := changes.Between(t.Context(), host.Git, "HEAD", "next")
		gittest.Must(t, err)
		s.lists, s.targets = append(s.lists, list), append(s.targets, s.Sh("git -C "+host.Top+" rev-parse next"))
	}
	return s
}

func (s *scene) reset() {
	s.Sh("git reset -q --hard start; git -C lib reset -q --hard start; chmod 700 gone")
}

func (s *scene) options() Options {
	return Options{StateDir: s.Dirs.State, Top: s.Project, What: "merge", Shelters: []string{s.hosts[0].GitDir}, Tell: s.tell}
}

func (s *scene) tell(line string) { s.told = append(s.told, line) }

func (s *scene) change(t *Transaction) error {
	ctx := context.Background()
	var placing []func() error
	for i, host := range s.hosts {
		draft, err := t.Include(ctx, host, Move{To: s.targets[i], Reason: "test", IndexInfo: changes.IndexInfo(s.lists[i])})
		if err != nil {
			return err
		}
		if _, err := host.Index(draft).Run(ctx, "read-tree", "next"); err != nil {
			return err
		}
		for n, c := range s.lists[i] {
			name := strings.TrimPrefix(host.Top+"/"+c.Path, s.Project+"/")
			if c.Old.IsBlob() {
				seen, _ := t.tree.Stat(name)
				if err := t.Remove(name, seen); err != nil {
					return err
				}
			}
			if c.New.IsBlob() {
				placing = append(placing, func() error { return s.place(t, name, fmt.Sprint(i, "-", n), host, c.New) })
			}
		}
	}
	gone, _ := t.tree.Stat("gone")
	t.Chmod("gone", 0o700, 0o750)
	gone.Mode |= 0o050
	t.RemoveDir("gone", gone)
	t.MakeDir("made")
	for _, place := range placing {
		if err := place(); err != nil {
			return err
		}
	}
	return t.Apply(ctx)
}

func (s *scene) place(t *Transaction, name, as string, host *hostgit.Repo, e changes.Entry) error {
	hold, err := t.Hold(name)
	if err != nil {
		return err
	}
	content, err := host.Run(context.Background(), "cat-file", "blob", e.ID)
	gittest.Must(s, err)
	made := filepath.Join(hold, as)
	if e.Mode == changes.Symlink {
		gittest.Must(s, os.Symlink(content, made))
	} else {
		gittest.Must(s, os.WriteFile(made, []byte(content), 0o666))
	}
	return t.Place(name, made)
}

type killed struct{}

// run calls inject at each point. If that panics with killed, nothing more is done, as after SIGKILL.
func (s *scene) run(inject func(point string) error) (err error) {
	t, err := begin(context.Background(), s.options())
	gittest.Must(s, err)
	t.between = inject
	defer func() {
		if cause := recover(); cause == (killed{}) {
			t.journal.lock.Release()
			err = errors.New("killed")
		} else if cause != nil {
			panic(cause)
		}
	}()
	return t.run(context.Background(), s.change)
}

func (s *scene) killAt(point string) {
	_ = s.run(func(at string) error {
		if at == point {
			panic(killed{})
		}
		return nil
	})
}

func (s *scene) recoverAndExpect(want, when string) {
	s.Helper()
	gittest.Must(s, Recover(context.Background(), s.Dirs.State, s.Project, s.tell))
	if got := s.Sh(state); got != want {
		s.Fatalf("%s: got\n%s\nwant\n%s", when, got, want)
	}
}

func TestAFailureOrAKillAtEveryPointLeavesAllOldOrAllNew(t *testing.T) {
	for seed, how := range []string{"failure", "kill", "failure of the last move, then a kill"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, uint64(seed))
			for victim, reached := 0, true; reached; victim++ {
				count, heads, committed, at := 0, 0, false, "nowhere"
				reached = false
				err := s.run(func(point string) error {
					committed = committed || point == "note the commit"
					if seed == 2 && heads < 2 {
						if point == "move a HEAD" {
							heads++
						}
						return map[int]error{2: syscall.EIO}[heads]
					}
					if count++; count-1 != victim {
						return nil
					}
					if reached, at = true, point; how == "failure" {
						return syscall.ENOSPC
					}
					panic(killed{})
				})
				if errors.Is(err, ErrUnchanged) && s.Sh(state) != s.old {
					t.Fatalf("at %q it said %q, which is untrue", at, err)
				}
				if !committed {
					s.recoverAndExpect(s.old, at)
					continue
				}
				s.recoverAndExpect(s.new, at)
				s.reset()
			}
		})
	}
}

func TestRecoveryRemovesTheLocksOfAKilledGitAndNoOthers(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	s.killAt("move a HEAD")
	s.Sh("touch .git/HEAD.lock .git/refs/heads/main.lock")
	s.recoverAndExpect(s.old, "git's own locks")
	gittest.Says(t, s.told, "was cut short; everything is as it was before")

	for _, lock := range []string{".git/index.lock", ".git/refs/heads/main.lock", ".git/modules/lib/index.lock"} {
		s.Sh("touch " + lock)
		if err := Run(t.Context(), s.options(), s.change); !errors.Is(err, ErrUnchanged) || !strings.Contains(err.Error(), lock) {
			t.Fatal(err)
		}
		s.Sh("rm " + lock)
		s.recoverAndExpect(s.old, lock)
	}
}

func TestWorkAfterAKillIsKept(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	s.killAt("commit")
	s.Sh("echo later >made/y; echo later >gone")
	gittest.Must(t, Recover(t.Context(), s.Dirs.State, "/", s.tell))
	s.Sh(`is "$(cat made/y gone)" "later
later"; is "$(cat lazaret-*-old-*)" x; at HEAD old`)
	gittest.Says(t, s.told, "has been changed since")
}

func TestRecoveryFinishesAfterTheUserRemovedTheLockAndMovedTheProject(t *testing.T) {
	t.Parallel()
	s := newScene(t, 2)
	s.killAt("note the commit")
	s.Sh("rm .git/index.lock; git status -s; mv ../p ../moved")
	gittest.Must(t, Recover(t.Context(), s.Dirs.State, "/", s.tell)) // it is not found from here, and is kept
	s.Project = filepath.Dir(s.Project) + "/moved"
	s.recoverAndExpect(s.new, "moved")
	gittest.Says(t, s.told, "it is now complete")
}

func TestAFileThatChangesAtTheLastMomentIsNotOverwritten(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	for _, name := range []string{"gone/x", "lib/inner.txt"} {
		err := s.run(func(point string) error {
			if point == "step 0" {
				s.Sh("echo mine >>" + name)
			}
			return nil
		})
		if !errors.Is(err, ErrUnchanged) {
			t.Fatal(err)
		}
		s.Sh("grep -q mine " + name + "; at HEAD old")
	}
}

func TestNothingIsHeldWhereASandboxCanWrite(t *testing.T) {
	t.Parallel()
	u := gittest.NewUser(t, "")
	state, err := os.MkdirTemp("/dev/shm", "lazaret-test-") // another mount than the project's
	gittest.Must(t, err)
	defer os.RemoveAll(state)
	hold := func(t *Transaction) error {
		dir, err := t.Hold("a/b")
		if err == nil && filepath.Dir(dir) != u.Project {
			u.Fatal(dir)
		}
		return err
	}
	gittest.Must(t, Run(t.Context(), Options{StateDir: state, Top: u.Project}, hold))
	u.Sh(`is "$(git status -s --ignored)" ""`)
	if err := Run(t.Context(), Options{StateDir: state, Top: u.Project, Exposed: true}, hold); !errors.Is(err, ErrUnchanged) {
		t.Fatal(err)
	}
}
