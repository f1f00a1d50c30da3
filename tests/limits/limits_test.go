// Package limits_test tries the limits on a machine without systemd. tests/guest has one with it.
package limits_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lazaret/tests/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

func TestALimitThatCannotBeEnforcedRefusesTheLaunch(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	if result := u.Inside("shell", "echo ran").Expect(0, "ran"); strings.Contains(result.Stderr, "limit") {
		t.Errorf("the defaults are not skipped quietly: %s", result.Stderr)
	}
	u.Launch("shell", "--memory", "300M", "--", "touch", "ran").Expect(125, "limit on memory", "does not run systemd")
	u.Launch("shell", "--cpus", "1", "--detach", "--", "touch", "ran").Expect(125, "limit on cpus")
	for key, value := range map[string]string{"memory": `"300M"`, "cpus": "2", "processes": "100"} {
		u.Config(fmt.Sprintf("profiles.shell.limits = { %s = %s }", key, value))
		u.Launch("check", "shell").Expect(0)
		u.Inside("shell", "touch ran").Expect(125, "cannot enforce the limit on "+key)
	}
	u.Launch("doctor").Expect(0, "warn  cgroups", "the default limits are skipped")
	if u.Exists("ran") {
		t.Error("a command ran without its limit")
	}
	u.NothingLeft()
}

type listed struct {
	Name, State, Cause string
	Memory             int64
}

func ps(u *lab.User, name string) listed {
	u.T.Helper()
	var all []listed
	if err := json.Unmarshal([]byte(u.Launch("ps", "-a", "--json").Expect(0).Stdout), &all); err != nil {
		u.T.Fatal(err)
	}
	for _, s := range all {
		if s.Name == name {
			return s
		}
	}
	return listed{}
}

func TestPsShowsTheMemoryInUse(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.Launch("shell", "-d", "--", "sh", "-c",
		"until [ -e take ]; do sleep .1; done; head -c 80M /dev/zero >/dev/shm/held; sleep infinity").Expect(0)
	var before int64
	lab.Eventually(t, "a first figure", func() bool { before = ps(u, "shell").Memory; return before > 0 })
	u.WriteFile("take", "")
	lab.Eventually(t, "the figure grows by what was taken", func() bool { return ps(u, "shell").Memory > before+70<<20 })
	u.Launch("ps").Expect(0, "MEMORY")
}

// The keeper is shown a small machine, so that nothing here has to take much memory.
func TestWithoutSystemdTheKeeperEndsTheSandboxThatTakesTheMachine(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	for name, take := range map[string]string{"small": "1M", "large": "150M"} {
		u.Launch("shell", "-d", "--name", name, "--", "sh", "-c", "head -c "+take+" /dev/zero >/dev/shm/held; sleep infinity").Expect(0)
	}
	lab.Eventually(t, "the memory to be taken", func() bool { return ps(u, "large").Memory > 150<<20 })

	meminfo := u.WriteFile("~/meminfo", "MemTotal: 819200 kB\nMemAvailable: 10240 kB\n")
	u.Must("podman", "unshare", "mount", "--bind", meminfo, "/proc/meminfo") // the keepers live in that namespace
	u.Launch("wait", "large", "--timeout", "1m").Expect(125)
	if cause := ps(u, "large").Cause; !strings.Contains(cause, "out of memory: it had taken") {
		t.Errorf("ps gives the cause %q", cause)
	}
	u.Must("podman", "unshare", "umount", "/proc/meminfo")
	u.Launch("exec", "small", "--", "true").Expect(0)
	u.Launch("stop", "small").Expect(0)
	u.NothingLeft()
}

const (
	diskSize = 400 // MiB
	reserve  = 200
)

func freeMiB(u *lab.User, path string) int64 {
	var disk unix.Statfs_t
	if err := unix.Statfs(u.Path(path), &disk); err != nil {
		u.T.Fatal(err)
	}
	return int64(disk.Bavail) * disk.Frsize >> 20
}

func TestASandboxThatFillsADiskIsEnded(t *testing.T) {
	const commit = "git -c user.name=agent -c user.email=agent@example.test commit -q --allow-empty -m "
	// A writer that pauses, so that the result does not depend on how soon a busy machine runs the keeper.
	fill := func(write string) string {
		return fmt.Sprintf("for i in $(seq %d); do %s; sleep .01; done; echo survived", diskSize/4, write)
	}
	u := lab.New(t, lab.Podman4)
	u.SmallDisk("~/small", diskSize)
	u.Sh("git init -q . && " + commit + "first")
	configure := func(reserve int) {
		u.Config(fmt.Sprintf("storage.data_root = '~/small/data'\nprofiles.shell.limits.disk_reserve = '%dM'", reserve))
	}
	configure(0)
	u.Launch("shell", "--", "sh", "-c", "head -c 300M /dev/zero >~/control && rm ~/control").Expect(0)

	configure(reserve)
	u.Launch("shell", "-d", "--name", "idle", "--", "sleep", "infinity").Expect(0)
	u.Inside("shell", "head -c 20M /dev/zero >~/modest").Expect(0)
	for name, write := range map[string]string{
		"checkout":  "head -c 4M /dev/zero >>filler",
		"home":      "head -c 4M /dev/zero >~/filler$i",
		"fallocate": "fallocate -l 4M filler$i",
		"scratch":   "head -c 4M /dev/zero >>/filler",
	} {
		result := u.Launch("shell", "--name", name, "--branch", "--", "sh", "-c", commit+name+"; "+fill(write))
		result.Expect(125, "the disk is nearly full", "limits.disk_reserve keeps 200M free")
		if free := freeMiB(u, "~/small"); free < reserve || strings.Contains(result.Stdout, "survived") {
			t.Errorf("%s: %d MiB are left", name, free)
		}
		if got := u.Must("git", "log", "-1", "--format=%s", "lazaret/agent-"+name); got != name {
			t.Errorf("%s: its last commit is %q", name, got)
		}
		if cause := ps(u, name).Cause; !strings.Contains(cause, "disk_reserve") {
			t.Errorf("%s: ps gives the cause %q", name, cause)
		}
		u.Sh("find ~/small -name 'filler*' -delete 2>/dev/null || true")
	}

	u.Sh("head -c 300M /dev/zero >~/small/the-hosts-own")
	u.Inside("shell", "echo a little >~/note").Expect(0, "less than limits.disk_reserve")
	u.Launch("exec", "idle", "--", "true").Expect(0)
	u.Launch("stop", "idle").Expect(0)
	u.NothingLeft()
}
