package git

import (
	"strings"
	"testing"
)

func TestDiffThenMerge(t *testing.T) {
	bothModes(t, func(t *testing.T, d *dev) {
		d.host(history + "echo 'mine, uncommitted' >>b.txt; echo 'mine, untracked' >notes")
		check := d.watch()
		started := d.Launch(d.args("-d", "--", "sleep", "infinity")...).Expect(0)
		if said := strings.Contains(started.Stderr, "your uncommitted changes are not in"); said != d.mode.private() {
			t.Fatalf("note about uncommitted changes: %s", started)
		}
		d.exec(`git rm -q c.txt; git mv docs/d.txt docs/e.txt; git rm -q src/s.txt; rm -rf src; echo file >src
			printf 'loud \033[2J text\n' >>a.txt; git add a.txt src; commit first
			echo 'not committed' >draft.txt; echo 'edited further' >>first.txt`)
		for _, state := range []string{"running", "stopped"} {
			diff := d.verb("diff").Expect(0, "Commits on "+d.branch, "+first", `+loud \x1b[2J text`, "Not committed", "+not committed", "+edited further")
			lacks(t, diff, "\x1b", "mine,", "Look at these")
			if state == "running" {
				d.stop().Expect(0, "1 new commit on "+d.branch)
			}
		}
		check()

		merged := d.verb("merge").Expect(0, "merged 1 commit")
		d.expectSubject("main", "first")
		want := " M b.txt\n?? notes"
		if d.mode.private() {
			merged.Expect(0, "also holds uncommitted work")
		} else {
			want = " M b.txt\n M first.txt\n?? draft.txt\n?? notes"
		}
		d.host(`is "$(git status --porcelain)" '` + want + `'; is "$(cat src)" file; test -f docs/e.txt; fails test -e c.txt; grep -q mine b.txt`)
		d.verb("merge").Expect(0, "nothing to merge")
		d.fsck()
	})
}

func TestMergeNeverOverwritesTheUsersFiles(t *testing.T) {
	t.Parallel()
	d := newDev(t, private)
	d.host(history)
	d.inside(`echo agent >>a.txt; echo agent >.env; echo agent >new.txt; mkdir build; echo agent >build/out; echo agent >cache; git add -f .; commit first`)
	for _, mine := range []struct{ make, path, undo string }{
		{"echo mine >>a.txt", "a.txt", "git checkout -q a.txt"},
		{"echo mine >>a.txt; git add a.txt; git restore -s HEAD a.txt", "a.txt  (staged)", "git reset -q"},
		{"echo mine >.env", ".env", "rm .env"},
		{"echo mine >new.txt", "new.txt", "rm new.txt"},
		{"echo build >>.git/info/exclude; echo mine >build", "build/out", "rm build"},
		{"echo cache >>.git/info/exclude; mkdir cache; echo mine >cache/x", "cache", "rm -r cache"},
	} {
		d.host(mine.make)
		check := d.watch()
		d.verb("merge", "--yes").Expect(125, "would overwrite", "\n  "+mine.path+"\n")
		check()
		d.host(mine.undo)
	}

	d.host("echo mine >>a.txt; git commit -qam conflicting")
	check := d.watch()
	d.verb("merge", "--yes").Expect(125, "conflict in", "a.txt", "git merge "+d.branch)
	check()

	d.host("git reset -q --hard HEAD~; commit mine")
	d.verb("merge", "--yes").Expect(0, "merged 1 commit")
	d.expectSubject("main^1", "mine")
	d.expectSubject("main^2", "first")
	d.host("clean; grep -q agent a.txt")
	d.fsck()
}

func TestRiskyPathsAreFlaggedAndMergeAsks(t *testing.T) {
	bothModes(t, func(t *testing.T, d *dev) {
		d.host(history + "printf '#!/bin/sh\\ntouch ~/ran\\n' >.git/hooks/post-merge; chmod +x .git/hooks/post-merge")
		check := d.watch()
		d.inside(`echo KEY=1 >.env; mkdir .githooks; echo 'echo hook' >.githooks/pre-commit; ln -s /etc/passwd link
			echo '* -diff' >.gitattributes; git add -f .env .githooks link .gitattributes; commit plain
			echo 'echo direnv' >.envrc`)
		diff := d.verb("diff").Expect(0, "+echo hook", "+echo direnv")
		flagged, _, _ := strings.Cut(diff.Stdout, "\n\n")
		for _, line := range []string{".env  (your git ignores", ".githooks/pre-commit  (git hooks", "link  (symlink that leaves", ".envrc  (run by a shell"} {
			if !strings.Contains(flagged, line) || strings.Contains(flagged, "plain.txt") {
				t.Errorf("%q is not flagged first, or plain.txt is:\n%s", line, flagged)
			}
		}
		d.verb("merge").Expect(125, ".env", "--yes")
		term := d.Terminal("lazaret-launch merge " + d.name)
		term.WaitFor(".githooks/pre-commit", "Merge? [y/N]")
		term.Enter("")
		term.WaitFor("nothing was merged")
		check()
		term.Enter("clear; lazaret-launch merge " + d.name)
		term.WaitGone("nothing was merged")
		term.WaitFor("Merge? [y/N]")
		term.Enter("y")
		term.WaitFor("merged 1 commit")
		d.expectSubject("main", "plain")
		if d.Exists("~/ran") {
			t.Error("the merge ran a hook")
		}
		d.fsck()
	})
}

func TestDiscard(t *testing.T) {
	bothModes(t, func(t *testing.T, d *dev) {
		d.host(history)
		check := d.watch()
		d.verb("discard").Expect(125, "no work of a sandbox named "+d.name)
		d.start()
		d.exec("commit first; git switch -qc topic; commit topic; echo draft >draft.txt; mkdir closed; touch closed/x; chmod 500 closed")
		d.verb("discard").Expect(125, "1 new commit on "+d.branch, d.remote("topic"), "--yes")
		d.expectSubject(d.branch, "first")

		refs := d.host("git for-each-ref")
		d.verb("discard", "--yes").Expect(0, "discarded "+d.name, "restore "+d.name)
		d.Launch("exec", d.name, "--", "true").Expect(125)
		d.verb("diff").Expect(125, "was discarded")
		d.host(`is "$(git for-each-ref | grep lazaret/)" ""; is "$(find ~/.local/share/lazaret/.work -mindepth 2 -type d)" ""
			git reflog expire --expire=now --all; git gc -q --prune=now`)
		if !d.mode.private() {
			d.host("test -f first.txt; test -f draft.txt")
		}
		d.Launch("restore").Expect(0, d.name)
		d.verb("restore").Expect(0, "restored "+d.name)
		if now := d.host("git for-each-ref | grep -v /pins/"); without(now, refs) != "" || !strings.Contains(now, "topic") {
			t.Fatalf("the refs were\n%s\nand are\n%s", refs, now)
		}
		d.verb("diff").Expect(0, "+first", "+draft")

		d.verb("discard", "--purge").Expect(125, "--yes")
		d.verb("discard", "--yes").Expect(0)
		d.verb("discard", "--purge").Expect(0, "purged "+d.name)
		d.verb("restore").Expect(125, "no discarded sandbox")
		d.host(`is "$(git for-each-ref | grep lazaret)" ""; is "$(ls ~/.local/share/lazaret/.discarded)" ""`)
		check()
		d.fsck()
	})
}

func TestWorkOnAnotherBranchOrInANewRepository(t *testing.T) {
	bothModes(t, func(t *testing.T, d *dev) {
		d.host("git init -q")
		d.inside("git switch -qc one; commit one; git switch -qc two; commit two; git switch -q one")
		lacks(t, d.verb("diff").Expect(0, "+one", "more work", d.remote("two")), "+two")
		d.verb("diff", "two", "--stat").Expect(0, "two.txt")
		d.verb("diff", "three").Expect(125, "no branch called three")
		d.verb("merge").Expect(0, "merged 1 commit")
		d.verb("merge", "two").Expect(0, "merged 1 commit")
		d.expectSubject("main", "two")
		d.host("clean")
		d.verb("discard").Expect(0) // nothing is unmerged, so it does not ask
		d.fsck()
	})
}

func TestSubmodules(t *testing.T) {
	bothModes(t, func(t *testing.T, d *dev) {
		d.host(origin + "git clone -q ../origin ../lib; (cd ../lib; git submodule -q add ../origin deep; git commit -qm deep)\n" + history +
			"git submodule -q add ../lib libs/one; git commit -qm lib; git submodule -q update --init --recursive")
		check, checkModule := d.watch(), d.in(d.Path("libs/one")).watch()
		d.inside(everyday+`git submodule -q update --init --recursive; clean
			cd libs/one/deep; commit deeper; cd ..; git add deep; commit inner; cd ../..; git commit -qam bump; clean
			echo 'draft in module' >libs/one/draft.txt`).Expect(0, "submodule libs/one: 1 new commit")
		d.host(`is "$(git -C libs/one log -1 --format=%s $(git rev-parse ` + d.branch + `:libs/one))" inner`)
		check()
		checkModule()
		d.verb("diff").Expect(0, "+++ b/libs/one/inner.txt", "+++ b/libs/one/deep/deeper.txt", "+draft in module")
		d.verb("merge").Expect(0, "merged 3 commits")
		d.host(`rm -f libs/one/draft.txt; clean; test -f libs/one/deep/deeper.txt`)
		d.in(d.Path("libs/one")).fsck()
		d.fsck()
	})
}
