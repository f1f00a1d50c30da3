package review

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/workspace/gittest"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/lazaret-launch/internal/workspace/standing"
)

const clean = `is "$(git status -s)" ""; `

func TestMergeObeysOnlyTheAttributesThatTheUserCommitted(t *testing.T) {
	const edits = "sed -i s/^1$/WHO/ d/lock; echo WHO >>d/log; git add -A; git commit -qm WHO"
	for name, c := range map[string]struct{ users, agents, conflict string }{
		"union":               {users: "log merge=union"},
		"union, not obeyed":   {agents: "log merge=union", conflict: "d/log"},
		"-merge":              {users: "log merge=union\nlock -merge", agents: "lock merge", conflict: "d/lock"},
		"binary":              {users: "log merge=union\nlock binary", conflict: "d/lock"},
		"a driver is not run": {users: "log merge=mine", conflict: "runs no merge driver"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, `mkdir d; seq 20 >d/lock; touch d/log; echo '`+c.users+`' >d/.gitattributes; git add .
				git commit -qm base; git config merge.mine.driver "touch $PWD/../MARK"`)
			u.agent(shadow.Checkout, "echo '"+c.agents+"' >>d/.gitattributes; "+strings.ReplaceAll(edits, "WHO", "agent"))
			u.Sh(strings.NewReplacer("WHO", "user", "^1$", "^20$").Replace(edits) + "; echo '* merge=union' >.gitattributes")
			shown := u.diff()
			if err := u.merge(nil); c.conflict == "" {
				gittest.Must(t, err)
				u.Sh(`is "$(xargs <d/log)" "user agent"; at HEAD^2 agent`)
			} else {
				u.fails(err, c.conflict, "lazaret-launch sync a", "shell --task 'Merge main,", "--name a")
				u.says(shown, "cannot be merged", "+agent")
			}
			u.Sh("test ! -e ../MARK")
		})
	}
}

func TestFiltersRunOnTheHostOnlyAfterConsentAndAwayFromTheProject(t *testing.T) {
	u := newUser(t, `printf '#!/bin/sh\n[ "$INSIDE" ] || echo "$1 $(ls)" >>%s/../MARK; tr a-z n-za-m\n' $PWD >rot; chmod +x rot
		git config filter.f.clean "$PWD/rot clean"; git config filter.f.smudge './rot smudge'
		echo 'coded filter=f' >.gitattributes; echo one >coded; git add .; git commit -qm coded`)
	u.agent(shadow.Checkout, "echo two >coded; touch .envrc; git add .; git commit -qm work")
	u.Sh("touch -d yesterday coded; rm ../MARK") // the index no longer vouches for it
	u.diff()
	if err := u.merge(errRefused); !errors.Is(err, errRefused) || u.inspections == 0 {
		t.Fatal(err)
	}
	u.Sh("test ! -e ../MARK; git config filter.f.smudge false")
	u.fails(u.merge(nil), "nothing was changed", "git merge")
	u.Sh("git config filter.f.smudge './rot smudge'")
	gittest.Must(t, u.merge(nil))
	u.Sh(`is "$(cat ../MARK)" "smudge rot"; is "$(cat coded)" two; ` + clean)
}

func TestMergeRefusesWhatWouldCostTheUserWork(t *testing.T) {
	u := newUser(t, "")
	u.agent(shadow.Checkout, "echo more >>first.txt; mkdir d; echo x | tee d/new ignored file; git add -f .; git commit -qm work")
	for script, want := range map[string]string{
		"echo FIRST >first.txt":    "first.txt",
		"chmod +x first.txt":       "first.txt",
		"echo mine >ignored":       "ignored",
		"ln -s .. d":               "d/new",
		"mkdir file; touch file/x": "file",
		"mkdir file; touch file/x; git add file; rm -r file": "file  (staged)",
		"git rev-parse HEAD >.git/MERGE_HEAD":                "under way",
	} {
		before := u.Sh(script + "; " + gittest.Listing)
		u.fails(u.merge(nil), want)
		if u.Sh(gittest.Listing) != before {
			t.Fatal(script)
		}
		u.Sh("git reset -q --hard; git clean -qfdx")
	}
	u.fails(u.mergeWith(t.Context(), func() error { u.Sh("echo late >>first.txt"); return nil }), "first.txt")
	u.fails(u.mergeWith(t.Context(), func() error { return nil }), "first.txt")
	u.Sh("git checkout -q .")
	u.fails(u.mergeWith(t.Context(), func() error { u.Sh("git switch -qc other"); return nil }), "HEAD has just moved")
}

func TestMergeSaysWhatIsNewSinceTheLastDiff(t *testing.T) {
	u := newUser(t, "")
	u.agent(shadow.Checkout, "commit seen")
	u.diff()
	u.agent(shadow.Checkout, "commit unseen")
	r := u.open()
	err := r.Merge(t.Context(), MergeOptions{Attended: true, Confirm: func() error { return errRefused }})
	r.Close()
	u.fails(err, errRefused.Error())
	u.says(u.told[0], "moved on since your last diff", " unseen\nunseen.txt")
	u.lacks(u.told[0], " seen", "\nseen.txt")
	u.diff()
	gittest.Must(t, u.merge(errRefused))
	u.lacks(strings.Join(u.told, ""), "moved on")
}

func TestMergeKeepsASparseCheckoutSparse(t *testing.T) {
	u := newUser(t, "mkdir in out; echo 1 | tee in/x out/x; git add .; git commit -qm dirs; git sparse-checkout set --sparse-index in")
	u.agent(shadow.Checkout, "mkdir out; echo 2 | tee in/x out/x out/new; git add --sparse .; git commit -qm work")
	gittest.Must(t, u.merge(errRefused))
	u.Sh(clean + `test ! -e out; is "$(cat in/x)" 2; is "$(git show :out/new)" 2`)
}

// endingContext ends at the given look at it, as if a signal had come just then.
type endingContext struct {
	context.Context
	cancel func()
	looks  atomic.Int32
}

func (c *endingContext) Err() error {
	if c.looks.Add(-1) == 0 {
		c.cancel()
	}
	return c.Context.Err()
}

func TestASignalAtAnyMomentLeavesAllOldOrAllNew(t *testing.T) {
	u := newUser(t, "mkdir old; echo x >old/x; git add .; git commit -qm old")
	u.agent(shadow.Checkout, "git mv old new; echo more >>first.txt; touch .asks; git add .; git commit -qm work")
	const state = gittest.Listing + "; git rev-parse HEAD; git ls-files -s; ls -A .git"
	before := u.Sh(state)
	for n := int32(1); ; n++ {
		inner, cancel := context.WithCancel(t.Context())
		ctx := &endingContext{Context: inner, cancel: cancel}
		err := u.mergeWith(ctx, func() error { ctx.looks.Store(n); return nil })
		if cancel(); err == nil {
			u.Sh(clean + "at HEAD work; test ! -e old")
			if n < 8 {
				t.Fatalf("only %d moments were tried", n)
			}
			return
		}
		if after := u.Sh(state); after != before {
			t.Fatalf("at look %d (%v):\n%s\nwas\n%s", n, err, after, before)
		}
	}
}

func TestALossIsWhatNoBranchOfTheUsersHolds(t *testing.T) {
	u := newUser(t, "git init -q --bare ../origin; git remote add origin ../origin; git checkout -q --detach; commit loose")
	u.agent(shadow.Checkout, "commit work; echo draft >draft; echo draft >>.gitignore")
	u.says(u.loss(), "1 new commit", "uncommitted changes to 2 files")
	u.agent(shadow.Checkout, "git checkout -q .; rm draft")
	u.Sh("git checkout -q --detach lazaret/agent-a; git tag looked; git push -q origin HEAD:refs/heads/review")
	u.says(u.loss(), "1 new commit")
	u.agent(shadow.Checkout, "true") // which starts from that HEAD
	u.says(u.loss(), "new commit")
	if u.Sh("git branch mine"); u.loss() != "" {
		t.Fatal(u.loss())
	}
}

func TestARepositoryThatTheAgentCommittedAsAGitlinkIsALoss(t *testing.T) {
	u := newUser(t, "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib; mkdir lib; commit second")
	u.agent(shadow.Checkout, "echo 'gitdir: ../.git/modules/lib' >lib/.git")
	if loss := u.loss(); loss != "" {
		t.Fatal("a submodule that is only initialised: " + loss)
	}
	u.agent(shadow.Checkout, `rm lib/.git; (unset GIT_DIR GIT_WORK_TREE; git init -q web; cd web; commit page)
		git add web; git commit -qm web`)
	gittest.Must(t, u.merge(nil))
	u.Sh("at HEAD web; test ! -e web/page.txt")
	u.says(u.loss(), "the repository web in the checkout")
	u.agent(shadow.Checkout, "rmdir lib; echo notes >lib")
	u.says(u.loss(), "uncommitted changes to 1 file")
}

func TestAListingGoesByTheTipThatAMergeWouldTake(t *testing.T) {
	u := newUser(t, "git switch -qc theirs; commit theirs; git switch -q main")
	listed := func() launchreview.Standing {
		all, err := standing.Of(t.Context(), u.Dirs, u.DataRoot, u.Project, []string{"a"})
		gittest.Must(t, err)
		return all["a"]
	}
	u.agent(shadow.Checkout, "git switch -qc look theirs")
	if s := listed(); s.Worked {
		t.Fatalf("after a look at a branch of the user's: %+v", s)
	}
	u.agent(shadow.Checkout, "git switch -qc topic main; commit work")
	r := u.open()
	tested, _, err := r.Candidate(t.Context(), "true")
	r.Close()
	gittest.Must(t, err)
	if s := listed(); s.Tip != tested.Tip || s.Conflicts {
		t.Fatalf("%s was tested: %+v", tested.Tip, s)
	}
	u.Sh("echo mine >work.txt; git add .; git commit -qm mine")
	if s := listed(); !s.Conflicts || s.Behind != 1 {
		t.Fatalf("after a conflicting commit: %+v", s)
	}
	u.Sh("git reset -q --hard HEAD~")
	gittest.Must(t, u.merge(nil))
	if s := listed(); !s.Worked || s.Commits != 0 || s.Behind != 0 || s.Tip != tested.Tip {
		t.Fatalf("after the merge: %+v", s)
	}
	u.agent(shadow.Checkout, "commit tagged; git tag -am x release; git reset -q --hard HEAD~")
	if s := listed(); s.Commits != 1 {
		t.Fatalf("with a commit that only a tag holds: %+v", s)
	}
}
