package upgrade

import (
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"lazaret/tests/lab"
)

const box = `[profiles.box]
image = "` + lab.BaseImage + `"
persistent_dirs = ["/root", "/usr", "/var", "/etc"]
`

func TestLayers(t *testing.T) {
	for _, release := range []string{firstRelease, secondRelease} {
		t.Run(release, func(t *testing.T) { testLayers(t, release) })
	}
}

func testLayers(t *testing.T, release string) {
	then, now := loginTo(t, release)
	if release == secondRelease {
		then.Setenv("LAZARET_OVERLAY", "kernel") // the first had only the other
	}
	now.Config(box)
	then.Inside("box", `echo kept > /root/file; ln -s file /root/link; chmod 640 /root/file; rm /root/.bashrc
		mkdir -p /root/deep/er; echo owned > /root/deep/er/file; chown 1234:1234 /root/deep/er/file
		printf '#!/bin/sh\necho my tool\n' > /usr/local/bin/tool; chmod 755 /usr/local/bin/tool
		rm /usr/bin/less; rm -r /usr/share/git-core
		rm -r /etc/apt; mkdir /etc/apt; echo mine > /etc/apt/only
		rm -r /var/cache; echo 'now a file' > /var/cache; rm /etc/issue; mkdir /etc/issue
		echo changed >> /etc/profile`).Expect(0)
	then.Inside("shell", "echo at home > /root/file").Expect(0)

	const describe = `cd /; tool; cat root/link root/deep/er/file var/cache; tail -n 1 etc/profile
		stat -c '%n %a %u %F' root/file root/link root/deep/er/file etc/issue; ls -A etc/apt etc/issue root/deep
		for gone in root/.bashrc usr/bin/less usr/share/git-core; do [ -e $gone ] || echo no $gone; done
		find root etc -name '.wh.*'`
	before := then.Inside("box", describe).Expect(0, "my tool", "1234", "no usr/bin/less", "no root/.bashrc").Stdout
	then.NothingLeft()
	for _, project := range []string{"first", "second"} {
		after := now.In("../"+project).Inside("box", describe).Expect(0)
		if after.Stdout != before {
			t.Errorf("the %s launch sees\n%s\nwhere the release saw\n%s", project, after.Stdout, before)
		}
		if told := strings.Contains(after.Stderr, "lazaret-launch edit box"); told != (project == "first") {
			t.Errorf("only the first launch should tell of the new scope: %v", after)
		}
		now.NothingLeft()
	}
	now.Inside("shell", "cat /root/file").Expect(0, "at home")
	now.Launch("reset", "box", "--yes").Expect(0)
	now.Inside("box", "test -e /usr/bin/less && ! test -e /root/file").Expect(0)
}

func TestCheckouts(t *testing.T) {
	then, now := login(t)
	in := func(u *lab.User, name, script string) lab.Result {
		return u.Launch("shell", "--branch", "--name", name, "--", "sh", "-ec", script)
	}
	in(then, "work", `echo new > added; git add added; git commit -qm 'by the agent'; git tag v1; git branch side
		echo stashed >> tracked; git stash -q
		echo staged > staged; git add staged; echo edited >> tracked; echo loose > untracked; echo cache > ignored`).Expect(0)
	in(then, "spare", "git commit -q --allow-empty -m unwanted").Expect(0)
	then.Inside("shell", "echo here > in-place; git add in-place; git commit -qm 'in place'").Expect(0)

	const describe = `git status --porcelain --ignored; git stash show -p; git diff HEAD; git log --format='%H %s'
		git branch --show-current; git rev-parse v1 side; cat untracked ignored; git fsck --no-dangling`
	before := in(then, "work", describe).Expect(0, "+stashed", "A  staged", "loose", "by the agent").Stdout
	then.NothingLeft()

	now.Launch("diff", "work").Expect(0, "added", "untracked")
	if after := in(now, "work", describe).Expect(0).Stdout; after != before {
		t.Errorf("the checkout is now\n%s\nand was\n%s", after, before)
	}
	now.Launch("diff", "shell", "--stat").Expect(0, "in-place")
	now.Launch("merge", "shell").Expect(0)
	now.Launch("merge", "work").Expect(0)
	now.Run("git", "log", "--format=%s").Expect(0, "by the agent", "in place")
	now.Run("git", "rev-parse", "lazaret/agent-spare").Expect(0)
	now.Launch("discard", "spare", "--yes").Expect(0)
	if refs := now.Must("git", "for-each-ref"); strings.Contains(refs, "spare") {
		t.Errorf("refs are left:\n%s", refs)
	}
	now.NothingLeft()
}

func TestTrustNamesAndTheAuditLog(t *testing.T) {
	then, now := login(t)
	lab.DNS.Set(t, "www.example.com", lab.Internet)
	lab.World.HTTP(t, lab.At(lab.Internet, 80), lab.Text("a page"))
	now.WriteFile("lazaret.toml", "[profiles.shell]\negress = 'ask'\nenv = { FROM_PROJECT = 'trusted' }\n")
	then.Launch("trust", "--yes").Expect(0)

	approver := then.Terminal("lazaret-approve")
	approver.WaitFor("No sandbox is running")
	agent := then.Start("lazaret-launch", "shell", "--", "sh", "-ec", "curl -sS www.example.com; lazaret-escalate -- touch approved")
	approver.WaitFor("www.example.com", "[R]")
	approver.Keys("r")
	approver.WaitFor("touch approved", "[A]")
	approver.Keys("a")
	agent.Wait().Expect(0, "a page")
	approver.Close()
	then.NothingLeft()
	records := then.Launch("log", "--json").Expect(0, "approved").Stdout

	now.Inside("shell", "echo $FROM_PROJECT; curl -sS www.example.com").Expect(0, "trusted", "a page")
	now.Launch("forget", "shell", "www.example.com").Expect(0)
	now.Inside("shell", "! curl -sS www.example.com").Expect(0)
	now.NothingLeft()
	if grown := now.Launch("log", "--json").Expect(0).Stdout; !strings.HasPrefix(grown, records) || grown == records {
		t.Errorf("the log is\n%s\nand was\n%s", grown, records)
	}
	now.Launch("log", "--verify").Expect(0)
	now.Launch("trust", "--revoke").Expect(0)
	now.Inside("shell", "true").Expect(125, "trust")
}

// The release's journal and guard record are all that is left of such a sandbox.
func TestASandboxWhoseKeeperWasKilled(t *testing.T) {
	then, now := login(t)
	then.Launch("shell", "-d", "--", "sleep", "infinity").Expect(0)
	then.Launch("exec", "shell", "--", "sh", "-ec",
		"git init -q nested; git -C nested config core.fsmonitor 'touch "+now.Path("~/marker")+"; false'").Expect(0)
	if err := unix.Kill(now.Keeper("shell").PID, unix.SIGKILL); err != nil {
		t.Fatal(err)
	}
	lab.Eventually(t, "the next command to disarm the repository", func() bool {
		return strings.Contains(now.Launch("ps").Stderr, "nested")
	})
	if now.Run("git", "-C", "nested", "status"); now.Exists("~/marker") {
		t.Error("the sandbox's command ran on the host")
	}
	now.NothingLeft()
}

func TestASandboxThatStillRuns(t *testing.T) {
	then, now := login(t)
	then.Launch("shell", "--branch", "--name", "old", "-d", "--", "sleep", "infinity").Expect(0)
	then.Launch("exec", "old", "--", "sh", "-ec", "echo before > /root/file; git commit -q --allow-empty -m 'still arrives'").Expect(0)
	now.Launch("ps").Expect(0, "old", "running")
	now.Inside("shell", "cat /root/file").Expect(0, "before")
	now.Launch("wait", "old").Expect(125, "sandbox old is version 0.1.0")
	if err := syscall.Kill(now.Keeper("old").PID, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	now.Launch("stop", "old").Expect(0)
	now.Launch("ps", "-a", "--json").Expect(0, `"name": "old"`, `"state": "ended"`, `"commits": 1`)
	now.Run("git", "log", "-1", "lazaret/agent-old").Expect(0, "still arrives")
	now.NothingLeft()
}
