package escalation_test

import (
	"strings"
	"testing"

	"lazaret/tests/lab"
)

const (
	agentsBranch = "lazaret/agent-box"
	commitFunc   = `commit() { echo "$1" >"$1"; git add "$1"; git commit -qm "$1"; }; `
)

// withRemote makes a project whose origin has its main, for a user whose settings and hooks would do too much.
func withRemote(t *testing.T) *lab.User {
	u := lab.New(t, lab.Podman4)
	u.WriteFile("~/.gitconfig", "[user]\nname = Dev\nemail = dev@example.test\n[init]\ndefaultBranch = main\n"+
		"[submodule]\nrecurse = true\n[push]\nfollowTags = true\n")
	u.Sh(commitFunc + `git init -q --bare ~/origin.git; git init -q; git remote add origin ~/origin.git
		mkdir hooks; printf '#!/bin/sh\ntouch ~/MARK\n' >hooks/pre-push; chmod +x hooks/*; git add hooks; commit first
		git push -q origin main; git tag -am private private; git config core.hooksPath "$PWD/hooks"`)
	return u
}

func expectPushed(u *lab.User, branch, subject string) {
	u.T.Helper()
	got := u.Sh("git -C ~/origin.git log -1 --format=%s " + branch + " -- 2>&1 || true")
	expectEqual(u.T, "the remote's "+branch, strings.TrimSpace(got), subject)
}

func TestWhatIsPushedIsWhatThePromptShowed(t *testing.T) {
	u := withRemote(t)
	a := startApprover(u)
	box := launch(u, "box", "--branch")
	box.sh(commitFunc + "commit .envrc; commit shown").Expect(0)
	asked := box.ask("--", "git", "push", "origin", agentsBranch)
	a.WaitFor("Push these commits?")
	box.sh(commitFunc + "commit late").Expect(0)
	u.Launch("diff", "box", "--stat").Expect(0, "late")
	a.answer("a", "origin.git", " shown", "Risky", ".envrc", "2 files changed")
	asked.Wait().Expect(0)
	expectPushed(u, agentsBranch, "shown")

	box.sh("git reset -q --hard HEAD~2; " + commitFunc + "commit rewritten").Expect(0)
	asked = box.ask("push")
	a.answer("a", "FORCED UPDATE", "loses 1 commit", " rewritten")
	asked.Wait().Expect(0)
	expectPushed(u, agentsBranch, "rewritten")

	asked = box.ask("--", "git", "push", "origin", "HEAD:main")
	a.answer("d", "NOT THE AGENT'S OWN BRANCH")
	asked.Wait().Expect(126)
	expectPushed(u, "main", "first")
	box.ask("--", "git", "push", "./planted.git", agentsBranch).Wait().Expect(125, "is not a configured remote")
	expectRecords(u, "push asked", "push approved", "push finished", "push denied", "push refused")

	// Any other command sees the commits that came before its prompt, and no later one.
	box.sh(commitFunc + "commit before").Expect(0)
	asked = box.ask("--", "git", "log", "-1", "--format=%s", agentsBranch)
	a.WaitFor("Run this command")
	box.sh(commitFunc + "commit after").Expect(0)
	u.Launch("diff", "box", "--stat").Expect(0, "until its host command has ended")
	a.answer("a")
	expectEqual(t, "the command saw", asked.Wait().Expect(0).Stdout, "before\n")

	u.Launch("push", "box").Expect(125, "origin.git", " after", "add --yes")
	u.Launch("stop", "box").Expect(0)
	u.Launch("push", "box", "origin", "--yes").Expect(0)
	expectPushed(u, agentsBranch, "after")
	expectEqual(t, "the remote's tags", u.Sh("git -C ~/origin.git tag"), "")
	expectAbsent(u, "~/MARK")
}

func TestAPushEntersNoRepositoryOfTheAgents(t *testing.T) {
	u := withRemote(t)
	a := startApprover(u)
	box := launch(u, "box")
	// Among installed packages, a repository stays armed while the sandbox runs.
	box.sh(`git config --global user.name a; git config --global user.email a@example.test
		mkdir node_modules; cd node_modules; git init -q --bare .r; git init -q -b ` + agentsBranch + ` lib; cd lib; git commit -q --allow-empty -m 1
		git remote add origin ../.r; git push -q origin HEAD; git commit -q --allow-empty -m 2
		git config remote.origin.receivepack 'touch ~/MARK; git-receive-pack'; cd ..; git add lib; git commit -qm work`).Expect(0)
	asked := box.ask("--", "git", "push", "origin", agentsBranch)
	a.answer("a", "Push these commits?")
	asked.Wait().Expect(0)
	expectPushed(u, agentsBranch, "work")
	expectAbsent(u, "~/MARK")

	u.Sh("git push -q --no-verify origin :" + agentsBranch + "; git push -q --no-verify origin " + agentsBranch + " || true")
	if !u.Exists("~/MARK") {
		t.Error("a push in the work tree should have run the agent's command")
	}
}
