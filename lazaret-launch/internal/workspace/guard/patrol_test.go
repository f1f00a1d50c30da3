package guard

import (
	"os"
	"path"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"lazaret/policy/gitconfig"
	"lazaret/tests/nest"
)

// patrol does the lookout's part too, again after each move. It spares no fresh file, and returns the alarms.
func (w *world) patrol(g *Guard) (alarms []string) {
	w.t.Helper()
	p := g.Patrol()
	for before, now := "", w.sh("find ."); before != now; before, now = now, w.sh("find .") {
		for name := range strings.FieldsSeq(strings.ReplaceAll(now, "./", "")) {
			if base := path.Base(name); base == ".git" || base == "HEAD" {
				p.Note(name)
				p.finds[name] = maxFinds
			}
		}
		p.round(func(why string) { alarms = append(alarms, why) })
	}
	return alarms
}

func TestThePatrolDisarmsWhileTheSandboxRuns(t *testing.T) {
	for name, script := range armedRepositories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, t.TempDir())
			g, _ := w.launch()
			w.sh("touch .envrc; " + script)
			w.expectArmed()
			w.patrol(g)
			w.expectSafe("")
			expectText(t, w.scan(w.guard("a")), "disarmed", ".envrc  (new") // as after a kill
		})
	}
}

func TestThePatrolDisarmsRandomNests(t *testing.T) {
	t.Parallel()
	top := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(top, "")
		if err != nil {
			t.Fatal(err)
		}
		w := newWorld(t, dir)
		g, _ := w.launch()
		defer g.release()
		w.sh(nest.Script().Draw(t, "script"))
		w.patrol(g)
		w.expectSafe("")
	})
}

func TestThePatrolLeavesOrdinaryWorkAndTheUsersOwn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	w.sh(`commit .; git init -q ../up; commit ../up; git init -q dep; git -C dep config alias.x '!true'
		git config alias.x '!true'; touch .git/hooks/pre-push`)
	g, _ := w.launch()
	w.sh(`git clone -q --shared -c advice.detachedHead=false ../up c; mkdir c/.git/rebase-merge inside
		touch c/.git/rebase-merge/git-rebase-todo; git -C c worktree add -q ../w
		echo 'gitdir: /workspace/c/.git/worktrees/inside' >inside/.git
		git worktree add -q users; git -c protocol.file.allow=always submodule -q add "$PWD/../up" module`)
	if alarms := w.patrol(g); len(alarms) > 0 || w.sh("find . -name '*disarmed'") != "" {
		t.Fatal(alarms, w.scan(g))
	}
}

func TestThePatrolIsNotLedToTheUsersFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	w.sh("mkdir -p tools/hooks; touch tools/hooks/pre-commit .git/hooks/pre-push; git config core.hooksPath tools/hooks")
	g, _ := w.launch()
	w.sh("ln -s . swapped; mkdir tools/objects tools/refs own own/hooks; cp .git/HEAD tools")
	expectText(t, strings.Join(w.patrol(g), "\n"), "keeps giving the repository in tools")

	// As if the symlink had come between the look and the move.
	l := &look{Patrol: g.Patrol(), scan: &scan{Guard: g, Tree: g.project, top: w.project}, isLast: true}
	l.moveAside("swapped/.git/hooks", "hooks")
	l.moveAside("swapped/own/hooks", "the control")
	if got := w.sh("find . -name '*disarmed'"); got != "./own/hooks.lazaret-disarmed" {
		t.Fatalf("moved: %s", got)
	}
}

func TestThePatrolKnowsWhatTheUsersSettingsWouldRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	w.personal = []gitconfig.Entry{{Key: "core.hookspath", Value: "tools/hooks"}}
	g, _ := w.launch()
	w.sh(`git init -q a; mkdir -p a/tools/hooks b; touch a/tools/hooks/pre-commit; echo 'gitdir: ../.git' >b/.git`)
	w.patrol(g)
	w.sh("test ! -e a/tools/hooks -a ! -e b/.git")
}
