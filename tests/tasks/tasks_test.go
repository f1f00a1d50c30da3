package tasks

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"lazaret/tests/lab"
)

func TestWalkAway(t *testing.T) {
	u := login(t)
	u.Launch("box", "--name", "good", "--task", "echo a >a; git add a; git commit -qm work; echo I skipped the migration").
		Expect(0, "good\n")
	u.Launch("box", "--name", "bad", "--task", "touch left; echo 3 tests failed >&2; exit 3").Expect(0)
	u.Launch("wait", "good").Expect(0)
	u.Launch("wait", "good", "bad").Expect(3, "bad ended with status 3")
	u.Launch("wait", "good", "typo").Expect(125, "no sandbox named typo")
	if got := u.Launch("ps").Expect(0).Stdout; strings.Contains(got, "good") {
		t.Errorf("ps lists an ended sandbox:\n%s", got)
	}
	u.Sh("git commit -q --allow-empty -m later")
	expectListed(u, "good", fields{
		"state": "ended", "exit_status": 0, "cause": nil, "commits": 1, "uncommitted": 0, "behind": 1, "merged": false,
	})
	expectListed(u, "bad", fields{"exit_status": 3, "commits": 0, "uncommitted": 1, "merged": false})

	elsewhere := u.In(u.Dir + "/elsewhere")
	t.Log("\n" + elsewhere.Launch("ps", "-a").Expect(0, "done", "failed (3)").Stdout)
	elsewhere.Launch("logs", "bad").Expect(0, "3 tests failed")
	if got := u.Launch("logs", "good").Expect(0).Stdout; got != "I skipped the migration\n" {
		t.Errorf("the log is %q", got)
	}
	if got := u.Sh("ls -A; find ~/.local/state/lazaret/outcomes -perm /077"); got != ".git\nREADME" {
		t.Errorf("the project's files, and what others can read:\n%s", got)
	}

	u.Launch("discard", "--merged", "--yes").Expect(0, "nothing")
	u.Launch("merge", "good").Expect(0)
	expectListed(u, "good", fields{"merged": true})
	u.Launch("discard", "--merged").Expect(125, "good", "--yes")
	u.Launch("discard", "--merged", "--yes").Expect(0, "discarded good")
	if listed(u, "good") != nil || listed(u, "bad") == nil {
		t.Error("the wrong sandboxes were discarded")
	}
	u.Launch("discard", "bad", "--yes").Expect(0)
	u.Launch("logs", "bad").Expect(125, "no sandbox named bad")
	u.NothingLeft()
}

func TestUncommittedFilesAreCountedWhateverTheirNames(t *testing.T) {
	u := login(t)
	u.Launch("box", "--name", "odd", "--task", `touch -- '*' -é "$(printf 'caf\351')" $(seq 990)`).Expect(0)
	u.Launch("wait", "odd").Expect(0)
	expectListed(u, "odd", fields{"uncommitted": 993})
}

func TestAFailureIsToldOnce(t *testing.T) {
	u := login(t)
	for _, verb := range [][]string{{"wait"}, {"logs", "-f"}} {
		u.Launch("box", "--name", "seen", "--task", "exit 3").Expect(0)
		if told := u.Launch(append(verb, "seen")...).Stderr; !strings.Contains(told, "seen ended with status 3") {
			t.Errorf("%s said: %s", verb, told)
		}
		if again := u.Launch("ps").Expect(0).Stderr; strings.Contains(again, "status 3") {
			t.Errorf("after %s: %s", verb, again)
		}
	}

	u.Launch("box", "--name", "unseen", "--task", "exit 4").Expect(0)
	lab.Eventually(t, "the line about a failure that nobody asked for", func() bool {
		return strings.Contains(u.Launch("ps").Stderr, "unseen failed with status 4")
	})
}

func TestAFollowUpGoesOnInTheSameCheckout(t *testing.T) {
	u := login(t)
	u.Config(`
		[profiles.agent]
		image = "host"
		command = ["sh", "-c", 'echo "$0 $#"; printf %s "$1" | sha256sum; echo run >>runs; wc -l <runs; cat /run/lazaret/briefing/AGENTS.md']
		task_args = ["first", "{task}"]
		follow_up_args = ["again", "{task}"]`)
	text := "Fix the \"login\" $(touch x) {task} \xff\n--help"
	text += strings.Repeat(" ", 128<<10-1-len(text)) // as long as an argument can be
	u.WriteFile("~/text", text)
	name := u.Sh("lazaret-launch agent --task - <~/text")
	if name != "fix-login-touch-x-task" {
		t.Errorf("the name is %q", name)
	}
	u.Launch("logs", "-f", name).
		Expect(0, fmt.Sprintf("first 1\n%x  -\n1\n", sha256.Sum256([]byte(text))), "Commit your work", "lazaret-escalate push")
	u.Launch("agent", "--name", name, "--task", "-x").Expect(0)
	u.Launch("logs", "-f", name).Expect(0, "first 1", "launched again", fmt.Sprintf("again 1\n%x  -\n2\n", sha256.Sum256([]byte("-x"))))

	other := u.Sh("lazaret-launch agent --task - <~/text")
	u.Launch("logs", "-f", other).Expect(0, "first 1")
	u.Run("sh", "-c", "cat ~/text ~/text | lazaret-launch agent --task -").Expect(2, "128 KiB")
	u.Launch("agent", "--task", " ").Expect(2, "the task is empty")
}

func TestWhoWaits(t *testing.T) {
	u := login(t)
	approver := u.Terminal("lazaret-approve")
	approver.WaitFor("Lazaret approver")
	background(u, "rings", `printf 'Go on?\a '; read line; echo "$line" >got; sleep 999`)
	background(u, "asks", "lazaret-escalate -- date; sleep 999")
	awaitField(u, "asks", "activity", "waiting")
	awaitField(u, "rings", "activity", "waiting")
	u.Launch("ps").Expect(0, "waiting")
	u.Launch("wait", "asks", "--timeout", "0").Expect(124, "still running")

	u.Launch("send", "rings", "-y go on").Expect(0)
	lab.Eventually(t, "the line", func() bool { return u.Exists("got") && u.ReadFile("got") == "-y go on\n" })
	u.Launch("send", "rings", "nobody reads this").Expect(125, "not reading its terminal")
	approver.Close()
	for _, name := range []string{"asks", "rings"} {
		awaitField(u, name, "activity", "idle")
	}
	u.Launch("stop", "--all").Expect(0)
	expectListed(u, "rings", fields{"cause": "stopped", "activity": nil})
}

func TestLogsAreTextAndStartWhenATerminalDetaches(t *testing.T) {
	u := login(t)
	u.WriteFile("draws", `#!/bin/sh
		echo before; read line; seq 3; printf '\033[?1049h\033]52;c;aGk=\a\033[c'
		for n in 1 2 3; do printf '\033[2J\033[H\033[1mframe %s\033[m' $n; done`)
	term := u.Terminal("lazaret-launch shell -- ./draws")
	term.WaitFor("before")
	u.Launch("logs", "shell").Expect(125, "only for a sandbox that has run in the background")
	term.Keys(`C-\`)
	term.WaitFor("detached")
	follower := u.Start("lazaret-launch", "logs", "-f", "shell")
	follower.WaitFor("before")
	u.Launch("send", "shell", "typed").Expect(0)
	follower.Wait().Expect(0, "frame 3")
	if got := u.Launch("logs", "shell").Expect(0).Stdout; got != "before\ntyped\n1\n2\n3\nframe 3\n" {
		t.Errorf("the log is %q", got)
	}
	if got := u.Launch("logs", "shell", "--tail", "2").Expect(0).Stdout; got != "3\nframe 3\n" {
		t.Errorf("its end is %q", got)
	}
}

func TestDiscardForgetsASandboxThatHasNoRepository(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	gone := u.In(u.Dir + "/gone")
	gone.Launch("shell", "--name", "there", "--", "true").Expect(0)
	gone.Launch("shell", "--task", "true").Expect(125, "git")
	u.Launch("shell", "--name", "here", "-d", "--", "sleep", "999").Expect(0)
	u.Launch("discard", "there").Expect(125)
	u.Sh("rm -r " + gone.Project)
	for _, name := range []string{"here", "there"} {
		u.Launch("discard", name).Expect(0, "discarded "+name)
	}
	if got := u.Launch("ps", "-a", "--json").Stdout + u.Sh("ls ~/.local/state/lazaret/outcomes"); got != "[]\n" {
		t.Errorf("left: %s", got)
	}
}
