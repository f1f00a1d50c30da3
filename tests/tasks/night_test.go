package tasks

import (
	"strings"
	"testing"

	"lazaret/tests/lab"
)

func TestTasksWaitTheirTurn(t *testing.T) {
	u := login(t)
	u.Config(`
		tasks = { parallel = 1, idle = "1s" }
		profiles.box = { image = "host", command = ["sh", "-c"] }`)
	start(u, "first", "until test -e go; do echo waiting; sleep .2; done")
	u.Launch("box", "--name", "slow", "--timeout", "3s", "--task", "touch a"+commit+"; while echo on; do sleep .2; done").
		Expect(0, "number 1 in the queue")
	start(u, "dropped", "touch never")
	start(u, "hangs", "cat README; exec sleep 999")
	start(u, "gone", "true")
	expectListed(u, "hangs", fields{"state": "queued", "task": "cat README; exec sleep 999", "exit_status": nil})
	u.Launch("ps").Expect(0, "queued")
	u.Launch("stop", "dropped").Expect(0)
	u.Launch("discard", "gone").Expect(0)
	u.Launch("discard", "--merged", "--yes").Expect(0, "nothing")
	u.Sh("git checkout -qb other; echo other >README; git commit -qam other")

	follower := u.Start("lazaret-launch", "logs", "-f", "hangs")
	u.Launch("exec", "first", "--", "touch", "go").Expect(0)
	u.Launch("wait", "slow").Expect(124, "timed out after 3s")
	u.Launch("wait", "hangs").Expect(124, "hung: no output, work or traffic")
	follower.Wait().Expect(0, "hi\n") // it began where the user was when they gave it
	expectListed(u, "slow", fields{"state": "ended", "commits": 1})
	expectListed(u, "dropped", fields{"state": "ended", "cause": "stopped"})
	u.Launch("show", "dropped").Expect(0, "never run  touch never")
	if listed(u, "gone") != nil {
		t.Error("a task that was discarded from the queue is still there")
	}
	u.NothingLeft()
}

func TestLookingChangesNothing(t *testing.T) {
	t.Parallel()
	u := login(t)
	start(u, "t", "echo changed >README"+commit+"; echo draft >new; echo half done; exit 3")
	start(u, "answer", "echo It is 42.")
	u.Launch("wait", "t", "answer").Expect(3)
	u.Launch("exec", "t", "--", "sh", "-c", "cat README new; rm README new; git commit -qam gone; exit 5").Expect(5, "changed\ndraft\n")
	u.Launch("box", "--name", "t", "--", "cat", "README", "new").Expect(0, "changed\ndraft\n", "private checkout")
	u.Launch("shell", "--name", "t", "--branch", "-d", "--", "echo", "a look").Expect(0)
	awaitField(u, "t", "state", "ended")
	expectListed(u, "t", fields{"exit_status": 3, "commits": 1, "uncommitted": 1, "profile": "box"})
	if logs := u.Launch("logs", "t").Expect(0, "not part of a merge: 1 file"); logs.Stdout != "half done\n" {
		t.Errorf("the log is %q", logs.Stdout)
	}
	u.Launch("merge", "t").Expect(125, "failed with status 3", "--yes")

	u.Launch("ps", "-a").Expect(0, "no changes")
	u.Launch("discard", "--merged", "--yes").Expect(0, "nothing")
	u.Launch("show", "answer").Expect(0, "last word  It is 42.")
	u.Launch("discard", "--merged", "--yes").Expect(0, "discarded answer")

	// A task's name means a private checkout, and so the Dockerfile of the last commit.
	u.WriteFile("lazaret.toml", "project.dockerfile = 'Dockerfile'")
	u.Sh("echo COMMITTED x >Dockerfile; git add .; git commit -qm image; echo FROM " + lab.BaseImage + " >Dockerfile")
	u.Launch("trust", "--yes").Expect(0)
	u.Launch("box", "--name", "t", "--", "true").Expect(125, "COMMITTED", "is not an instruction")
}

func TestTakeWhatYouWant(t *testing.T) {
	t.Parallel()
	u := login(t)
	for _, name := range []string{"s", "p", "hand"} {
		start(u, name, strings.ReplaceAll("mkdir N; for f in N/1 N/2; do echo $f >$f; git add .; git commit -qm $f; done", "N", name))
	}
	u.Launch("wait", "--all").Expect(0)
	expect := func(script, want string) {
		t.Helper()
		if got := u.Sh(script); got != want {
			t.Errorf("%s:\n%s\nwant:\n%s", script, got, want)
		}
	}
	u.Launch("merge", "s", "--squash").Expect(0, "squashed 2 commits")
	expect("git log --format=%B; git status --short; ls s", "s/1\n\n* s/1\n* s/2\n\nfirst\n\n1\n2")
	u.Launch("merge", "s").Expect(0, "nothing to merge")

	u.Launch("diff", "p", "--only", "nowhere").Expect(125, "no unmerged change to")
	lacks(t, u.Launch("diff", "p", "--only", "p/2").Expect(0, "+p/2"), "+p/1")
	u.Launch("merge", "p", "--only", "p/2").Expect(0)
	expect("git log -1 --format=%s; ls p", "p/2\n2")
	expectListed(u, "p", fields{"merged": false})
	u.Launch("diff", "p").Expect(0, "+p/1")
	start(u, "p", "echo later >p/3"+commit)
	u.Launch("wait", "p").Expect(0)
	lacks(t, u.Launch("diff", "p", "--new").Expect(0, "+later"), "p/1")

	u.Sh("git config merge.ff only")
	u.Launch("merge", "p").Expect(125, "only fast-forwards", "--squash")
	u.Sh(`git config --unset merge.ff; ssh-keygen -qN '' -t ed25519 -f ~/key
		git cherry-pick HEAD..lazaret/agent-hand; echo edited >hand/1; git commit -qam edited
		git config gpg.format ssh; git config user.signingKey ~/key; git config commit.gpgSign true`)
	u.Launch("merge", "p").Expect(125, "not signed by you")
	u.Launch("merge", "p", "--squash").Expect(0)
	expect("git cat-file commit HEAD | grep -c ^gpgsig; git rev-list --merges HEAD", "1")

	for _, name := range []string{"s", "p", "hand"} {
		expectListed(u, name, fields{"merged": true, "commits": 0, "conflicts": false})
	}
	u.Launch("discard", "--merged", "--yes").Expect(0, "discarded s", "discarded p", "discarded hand")
}

func lacks(t *testing.T, result lab.Result, text string) {
	t.Helper()
	if strings.Contains(result.Stdout, text) {
		t.Errorf("the output has %q:\n%s", text, result.Stdout)
	}
}

func TestABatchOfTasksMentionsTheApproverOnce(t *testing.T) {
	t.Parallel()
	u := login(t)
	u.Config(`profiles.box = { image = "host", command = ["sh", "-c"] }`)
	u.Launch("box", "--task", "sleep infinity").Expect(0, "lazaret-approve")
	if second := u.Launch("box", "--task", "true").Expect(0); strings.Contains(second.Stderr, "lazaret-approve") {
		t.Error(second)
	}
}
