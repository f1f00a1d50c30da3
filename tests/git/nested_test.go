package git

import "testing"

// ownModule is a submodule that the user has not initialised, at a commit that only a tag holds.
const ownModule = `git init -q ../lib; cd ../lib; commit lib; git switch -q --detach
	GIT_COMMITTER_DATE=2020-01-01T00:00:00Z git commit -q --allow-empty -m release; git tag v1
	git bundle create -q ../project/lib.bundle main v1; cd ../project
	git init -q; echo .claude >.gitignore; mkdir lib
	git update-index --add --cacheinfo 160000,$(git -C ../lib rev-parse HEAD),lib; git add .gitignore lib.bundle
	git commit -qm first`

func TestWorkInTheSandboxsOwnSubmodulesAndWorktrees(t *testing.T) {
	t.Parallel()
	d := newDev(t, private)
	d.host(ownModule)
	expectWorkIn := func(script string, places ...string) {
		t.Helper()
		var lines []string
		for _, place := range places {
			lines = append(lines, "work in the submodule or worktree "+place+",")
		}
		lacks(t, d.inside(script).Expect(0, lines...), "not committed")
		d.Launch("ps", "-a").Expect(0, "uncommitted")
		d.Launch("discard", "--merged", "--yes").Expect(0, "nothing to discard")
		d.verb("discard").Expect(125, lines...)
	}
	expectWorkIn(`mkdir .git/modules; git clone -q -b main --separate-git-dir .git/modules/lib lib.bundle lib
		git -C lib config core.worktree ../../../lib; git -C lib switch -q --detach v1; echo edit >>lib/lib.txt
		for place in .claude/worktrees/w /root/w /tmp/w; do git worktree add -q --detach $place; touch $place/new; done`,
		"lib", ".claude/worktrees/w", "/root/w")
	// The submodule has no identity of the user's, like any repository that is made inside.
	expectWorkIn("rm .claude/worktrees/w/new /root/w/new; git -C lib stash -q", "lib")
	expectWorkIn("cd lib; git stash pop -q; git commit -qam detached", "lib")
	d.inside("git -C lib reset -q --hard v1; cd .claude/worktrees/w; commit aside")
	lacks(t, d.verb("discard").Expect(125, "1 new commit on refs/lazaret/"+d.name+"/detached/"), "work in")

	lacks(t, d.inside("git -C .claude/worktrees/w reset -q --hard HEAD~; mkdir lib/__pycache__; touch lib/__pycache__/a.pyc"), "work in")
	lacks(t, d.Launch("ps", "-a").Expect(0, d.name), "uncommitted")
	d.start()
	d.verb("discard").Expect(125, "have not been checked")
	d.stop()
	d.Launch("discard", "--merged", "--yes").Expect(0, "discarded "+d.name)
}

func TestARepositoryThatIsMadeInsideCanCommit(t *testing.T) {
	t.Parallel()
	d := newDev(t, inPlace)
	d.inside(`cd "$(mktemp -d)"; git init -q; author() { git log -1 --format='%an %ae'; }
		commit first; is "$(author)" "root root@$(uname -n).localhost"
		git config --global user.name Own; git config user.email own@example.test
		commit second; is "$(author)" "Own own@example.test"`)
}
