package tasks

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"lazaret/tests/lab"
)

func signal(t *testing.T, p lab.Proc, number syscall.Signal) {
	if err := syscall.Kill(p.PID, number); err != nil {
		t.Fatal(err)
	}
}

func expectCause(u *lab.User, name, cause string) {
	u.T.Helper()
	u.Launch("wait", name)
	if got := fmt.Sprint(listed(u, name)["cause"]); !strings.Contains(got, cause) {
		u.T.Errorf("the cause of %s is %q, want %q", name, got, cause)
	}
	if said := u.Launch("logs", name).Expect(0, "up\n", cause).Stderr; strings.Contains(said, "router") {
		u.T.Errorf("the router is blamed:\n%s", said)
	}
}

func TestCausesAreNamed(t *testing.T) {
	u := login(t)
	for name, c := range map[string]struct {
		end   func(keeper lab.Proc)
		cause string
	}{
		"terminated": {func(keeper lab.Proc) { signal(t, keeper, syscall.SIGTERM) }, "its keeper received SIGTERM"},
		"killed":     {func(keeper lab.Proc) { signal(t, keeper, syscall.SIGKILL) }, "its keeper was killed"},
		"died":       {func(lab.Proc) { signal(t, lab.Processes("runsc-sandbox")[0], syscall.SIGKILL) }, "was killed"},
		"logout":     {func(lab.Proc) { u.Run("rm", "-r", u.Runtime+"/lazaret") }, "logout"},
		"reboot": {func(keeper lab.Proc) {
			signal(t, keeper, syscall.SIGKILL)
			u.Must("rm", "-r", u.Runtime+"/lazaret")
		}, "reboot"},
	} {
		background(u, name, "sleep 999")
		c.end(u.Keeper(name))
		expectCause(u, name, c.cause)
		u.NothingLeft()
	}
}

func TestAFullDiskIsNamedAndTheLastWordsAreKept(t *testing.T) {
	u := login(t)
	u.SmallDisk("~/.local", 24)
	u.Config(`profiles.shell.limits.disk_reserve = "0"`)
	u.Launch("shell", "--name", "fills", "--task", "cat /dev/zero >big; seq 5000; echo giving up; exit 1").Expect(0)
	expectCause(u, "fills", "the disk is full")
	u.Launch("logs", "fills").Expect(0, "5000\ngiving up\n")
}

func TestStopEndsASandboxWhoseKeeperIsStoppedOrStuck(t *testing.T) {
	u := login(t)
	background(u, "stopped", "sleep 999")
	signal(t, u.Keeper("stopped"), syscall.SIGSTOP)
	u.Launch("ps").Expect(0, "stopped")
	u.Launch("stop", "stopped").Expect(0)
	expectListed(u, "stopped", fields{"cause": "stopped"})

	// This keeper answers, but is still waiting for a command that ignores it when the time is up.
	u.Launch("box", "--name", "stuck", "--task", "trap '' TERM HUP; git commit -q --allow-empty -m kept; echo up; sleep 999").Expect(0)
	u.Start("lazaret-launch", "logs", "-f", "stuck").WaitFor("up")
	u.Launch("stop", "stuck", "--timeout", "1s").Expect(0, "by force")
	expectCause(u, "stuck", "by force")
	u.Launch("merge", "stuck", "--yes").Expect(0)
	u.Run("git", "log").Expect(0, "kept")
	u.NothingLeft()
}

// On SIGABRT a Go program dies as it would of a panic.
func TestACrashLeavesItsTraceAndItsCause(t *testing.T) {
	u := login(t)
	for program, c := range map[string]struct{ cause, frame string }{
		"lazaret-keeper": {"its keeper crashed", "internal/keeper.Main"},
		"lazaret-work":   {"lazaret-work", "internal/workserver."},
	} {
		name := strings.TrimPrefix(program, "lazaret-")
		background(u, name, "sleep 999")
		if said := u.Launch("logs", name).Expect(0).Stderr; strings.Contains(said, "crashed") {
			t.Errorf("before any crash, logs says:\n%s", said)
		}
		signal(t, lab.Processes(program, "--peer=")[0], syscall.SIGABRT) // conmon has the name too, in a container's
		u.Launch("wait", name)
		u.Launch("ps", "-a").Expect(0, c.cause)
		u.Launch("logs", name).Expect(0, "up\n", "a part of Lazaret crashed", "SIGABRT", c.frame, c.cause)
		// The kernel frees a dead keeper's locks one by one, so the first ps may have come too early to clear up.
		lab.Eventually(t, "ps to clear up", func() bool { return u.Launch("ps").Code == 0 && len(u.Leftovers()) == 0 })
	}
}

func TestADiscardedSandboxGivesWayToTheDisksReserve(t *testing.T) {
	u := login(t)
	u.SmallDisk("~/.local", 48)
	u.Config(`profiles.shell.limits.disk_reserve = "1M"`)
	u.Launch("shell", "--name", "large", "--branch", "--", "sh", "-c", "head -c 24M /dev/zero >big").Expect(0)
	u.Launch("discard", "large", "--yes").Expect(0)
	u.Inside("shell", "true").Expect(0)
	u.Launch("restore").Expect(0, "large")

	u.Config(`profiles.shell.limits.disk_reserve = "32M"`)
	u.Inside("shell", "true").Expect(0, "deleting large, which was discarded on")
	u.Launch("restore", "large").Expect(125)
}
