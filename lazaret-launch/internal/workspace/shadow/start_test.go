package shadow

import (
	"errors"
	"os"
	"testing"
	"time"

	"lazaret/lazaret-launch/internal/workspace/identity"
)

func TestAnOpenOperationOrAStagedFileSurvivesAHostGC(t *testing.T) {
	const side = "git switch -qc side; commit side; commit later; git switch -q main"
	for name, c := range map[string]struct{ begin, finish string }{
		"staged file": {"git checkout -q side -- side.txt; rm side.txt", "git checkout -q side.txt; git commit -qm done"},
		"merge":       {"commit own; git merge -q -s ours --no-commit side", "git commit -qm done"},
		"rebase":      {"commit own; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi side", "git rebase --continue"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, side)
			launch(u, Checkout).do(c.begin).end()
			u.Sh("git branch -qD side; collect")
			launch(u, Checkout).kill() // the pins also outlast a launch that no longer sees the branch
			u.Sh("collect")
			launch(u, Checkout).do(c.finish + "; git fsck --no-dangling --no-reflogs").end()
			u.Sh(`git fsck --strict --no-dangling; is "$(git for-each-ref refs/lazaret/a/pins | wc -l)" 1`)
		})
	}
}

func TestWhatTheUserStagedSurvivesAHostGC(t *testing.T) {
	u := newUser(t, "echo staged >new.txt; git add new.txt")
	s := launch(u, InPlace)
	u.Sh("git reset -q; rm new.txt; collect")
	s.do("git commit -qm done")
	u.Sh(`is "$(git show lazaret/agent-a:new.txt)" staged`)
}

func TestALaunchThatCommitsNothingLeavesNoRef(t *testing.T) {
	u := newUser(t, "echo staged >new.txt; git add new.txt; seq 300 | sed 's|.*|create refs/tags/t& HEAD|' | git update-ref --stdin")
	launch(u, InPlace).do("touch first.txt; git status -s").end()
	u.Sh(`is "$(git for-each-ref 'refs/lazaret' 'refs/heads/lazaret')" ""`)
}

func TestInPlaceStartsAfreshOnceHEADHasMoved(t *testing.T) {
	u := newUser(t, "")
	launch(u, InPlace).do("commit one").end()
	s := launch(u, InPlace)
	says(t, s.said, "continuing the work of a")
	s.Sh("at HEAD one; commit stranded")
	s.kill()
	u.Sh("commit moved")
	s = launch(u, InPlace).do("at HEAD moved")
	says(t, s.said, "is kept as refs/lazaret/a/kept/")
	u.Sh("git log --all --format=%s | grep -qx stranded")
}

func TestADestroyedGitDirectoryIsRebuilt(t *testing.T) {
	u := newUser(t, "")
	launch(u, Checkout).do("commit one; echo draft >draft").do(`rm -r "$GIT_DIR"/HEAD "$GIT_DIR"/refs`).end()
	s := launch(u, Checkout).do("at HEAD one; test -f draft")
	says(t, s.said, "rebuilt")
}

func TestTwoWorktreesHaveTheirOwnRefs(t *testing.T) {
	u := newUser(t, "git worktree add -q ../other -b other")
	other := *u
	other.Project += "/../other"
	other.Project = other.Sh("pwd -P")
	launch(u, Checkout).do("commit of-first").end()
	launch(&other, Checkout).do("commit of-second").end()
	u.Sh("at lazaret/agent-a of-first; at lazaret/agent-a@other of-second; git worktree remove ../other; git worktree add -q ../other")
	launch(&other, Checkout).do("commit of-third").end()
	u.Sh("at lazaret/agent-a@other of-second; at lazaret/agent-a@other-2 of-third")
	gone := 0
	for _, owner := range identity.All(u.DataRoot) {
		if store, err := PeekOf(owner, "a"); owner.Gone() && err == nil && len(store.Works) > 0 {
			gone++
		}
	}
	if gone != 1 {
		t.Errorf("%d stores are listed as gone", gone)
	}
}

func TestWorkFollowsAProjectThatMovesWhileItRuns(t *testing.T) {
	u := newUser(t, "")
	s := launch(u, Checkout).do("commit before")
	u.Sh("mv ../p ../q")
	u.Project = u.Project[:len(u.Project)-1] + "q"
	s.do(`echo ` + u.Project + `/.git/objects >"$GIT_DIR/objects/info/alternates"; commit after`).end() // a mount follows by itself
	u.Sh("at lazaret/agent-a after")
	if names := Names(u.DataRoot, u.Project); len(names) != 1 {
		t.Fatal(names)
	}
}

func TestAStoreHasOneHolderAndAKnownFormat(t *testing.T) {
	u := newUser(t, "")
	s := launch(u, Checkout)
	if _, err := Take(u.DataRoot, u.Project, "a", time.Millisecond); !errors.Is(err, ErrBusy) {
		t.Fatal(err)
	}
	s.end()
	for record, complaint := range map[string]string{`{"format":2}`: "newer Lazaret", `{"format":1,"works":{"branch":{}}}`: "incomplete"} {
		must(t, os.WriteFile(s.Store.recordFile(), []byte(record), 0o600))
		_, err := Peek(u.DataRoot, u.Project, "a")
		says(t, []string{err.Error()}, complaint)
	}
}

func TestStoresOfTheFirstReleaseStopSharingRefs(t *testing.T) {
	u := newUser(t, "git worktree add -q ../other -b other")
	other := *u
	other.Project = u.Sh("cd ../other; pwd -P")
	launch(u, Checkout).do("commit of-first").end()
	// The first release knew of no other worktree, and recorded no namespace.
	u.Sh("mv ../data/.work/p-* ..")
	launch(&other, Checkout).do("commit of-second").end()
	u.Sh(`mv ../p-* ../data/.work; sed -i 's/,"refs":"a"//' ../data/.work/*/a/work.json; at lazaret/agent-a of-second`)

	launch(&other, Checkout).do(`is "$(git branch --show-current)" lazaret/agent-a@other; at HEAD of-second`).end()
	s := launch(u, Checkout)
	must(t, s.Import(t.Context(), s.Prefix, s.Behind()))
	u.Sh("at lazaret/agent-a of-first; at lazaret/agent-a@other of-second")
}
