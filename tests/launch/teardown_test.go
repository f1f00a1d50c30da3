package launch

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"lazaret/tests/lab"
)

func TestLauncherKilledAtEachStep(t *testing.T) {
	lab.Each(t, func(t *testing.T, u *lab.User) {
		u.Setenv("LAZARET_TRACE", "1")
		for step, signal := range map[string]syscall.Signal{
			"keeper started": syscall.SIGKILL, "registered": syscall.SIGINT, "stage filled": syscall.SIGKILL,
			"podman run started": syscall.SIGKILL, "network prepared": syscall.SIGHUP, "init connected": syscall.SIGKILL,
			"working": syscall.SIGKILL, "still": syscall.SIGINT, "going": syscall.SIGHUP,
		} {
			p := u.Start("lazaret-launch", "shell", "--", "sh", "-c", "echo working still going; exec sleep 1000")
			p.WaitFor(step)
			p.Signal(signal)
			p.Wait().Expect(128 + int(signal))
			u.NothingLeft()
		}
	})
}

func TestNamesDoNotCollide(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	var launches []*lab.Process
	for range 5 {
		launches = append(launches, u.Start("lazaret-launch", "shell", "--detach"))
	}
	var names []string
	for _, p := range launches {
		r := p.Wait().Expect(0)
		name := strings.TrimSpace(r.Stdout)
		if name != "shell" {
			r.Expect(0, "named "+name)
		}
		names = append(names, name)
	}
	if slices.Sort(names); !slices.Equal(names, []string{"shell", "shell-2", "shell-3", "shell-4", "shell-5"}) {
		t.Errorf("names: %q", names)
	}
	for _, l := range ps(u) {
		if l.State != "running" || l.Profile != "shell" || l.Workspace != u.Project {
			t.Errorf("ps lists %+v", l)
		}
	}
	u.Launch("stop", "--all").Expect(0)
	if left := u.Leftovers(); len(left) > 0 || len(ps(u)) > 0 {
		t.Errorf("stop returned with these left: %q", left)
	}
}

func TestRelaunchKeepsTheName(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	for range 3 {
		p := u.Start("lazaret-launch", "shell", "--", "sh", "-c", "echo is $LAZARET_SANDBOX.; sleep 1000")
		p.WaitFor(".\n")
		p.Signal(syscall.SIGKILL)
		p.Wait().Expect(137, "is shell.")
	}
	u.NothingLeft()
}

func TestKeeperKilled(t *testing.T) {
	lab.Each(t, func(t *testing.T, u *lab.User) {
		kill := func() {
			if err := syscall.Kill(ps(u)[0].KeeperPID, syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
		}
		p := u.Start("lazaret-launch", "shell", "--", "sh", "-c", "echo up; sleep 1000")
		p.WaitFor("up\n")
		kill()
		p.Wait().Expect(125, "keeper ended unexpectedly")
		u.NothingLeft()

		detached(u)
		kill()
		lab.Eventually(t, "ps to drop the sandbox", func() bool { return len(ps(u)) == 0 })
		u.Inside("shell", "echo is $LAZARET_SANDBOX.").Expect(0, "is shell.")
		u.NothingLeft()
	})
}

func TestEndOfADetachedSandboxIsReportedOnce(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	detached(u, "--", "sh", "-c", "exit 4")
	u.NothingLeft()
	u.Launch("ps").Expect(0, "ended with status 4")
	if r := u.Launch("ps"); r.Stderr != "" {
		t.Error(r)
	}
}
