package jail

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lazaret/tests/lab"
)

// facts runs the probe as the user, with two open descriptors and two supplementary groups, behind prefix.
func (u user) facts(t *testing.T, prefix ...string) []string {
	t.Helper()
	_, port, _ := net.SplitHostPort(lab.Machine.Listen(t, "127.0.0.1:0").Addr().String())
	segment, err := unix.SysvShmGet(unix.IPC_PRIVATE, 4096, 0o666)
	check(t, err)
	defer func() { _, _ = unix.SysvShmCtl(segment, unix.IPC_RMID, nil) }()
	inherited, err := os.Open(os.DevNull)
	check(t, err)
	defer inherited.Close()

	argv := append(prefix, "facts", guests, port, strconv.Itoa(segment))
	id := strconv.Itoa(u.UID)
	cmd := u.With(t).Command("setpriv", append([]string{"--reuid", id, "--regid", id, "--groups=7,8"}, argv...)...)
	cmd.SysProcAttr.Credential = nil
	cmd.ExtraFiles = []*os.File{inherited, 40: inherited}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return strings.Fields(string(out))
}

func TestAGuestSeesEachLayer(t *testing.T) {
	bothWays(t, func(t *testing.T, u user) {
		outside := u.facts(t, guests+"/probe")
		inside := u.facts(t, append([]string{"lazaret-jail"}, jailArgs("-- /probe")...)...)
		want := strings.Fields(`pid_is_1=1 own_hostname=1 host_file=0 host_port=0 host_shm=0 host_env=0 inherited=0
			no_new_privs=1 bounding=0 securebits=239 unlocked=0 uid=65534 gid=65534
			cpu=30 memory=4294967296 files=256 file_size=67108864 processes=256`)
		if core := "core=0"; strings.HasPrefix(readFile(t, "/proc/sys/kernel/core_pattern"), "|") {
			want = append(want, "core=1")
		} else {
			want = append(want, core)
		}
		if u.UID == 0 {
			want = append(want, "capabilities=0", "groups=0")
			u.recorded(`sandbox.supplementary_groups_dropped=true sandbox.rootless=false
				sandbox.namespaces=["mount","pid","net","ipc","uts"]`)
		} else {
			if !slices.Contains(inside, "capabilities=0") || !slices.Contains(inside, "groups=2") {
				t.Errorf("inside: %v", inside)
			}
			u.recorded(`sandbox.supplementary_groups_dropped=false sandbox.rootless=true
				sandbox.namespaces=["mount","pid","net","ipc","uts","user"]`)
		}
		for _, fact := range want {
			if !slices.Contains(inside, fact) {
				t.Errorf("want %s inside: %v", fact, inside)
			}
			if slices.Contains(outside, fact) && !strings.HasPrefix(fact, "core=") { // the caller's may be 0 already
				t.Errorf("%s holds without the jail too", fact)
			}
		}
	})
}

func TestLayersGoUpInOrder(t *testing.T) {
	u := login(t, lab.Root)
	u.Must("strace", append([]string{"-f", "-o", "trace", "lazaret-jail"}, jailArgs("--seccomp-enforce -- /probe")...)...)
	rest := u.ReadFile("trace")
	for _, call := range []string{
		`CLONE_NEWNS\|CLONE_NEWUTS\|CLONE_NEWIPC\|CLONE_NEWPID\|CLONE_NEWNET`, `RLIMIT_CPU, \{rlim_cur=30`, `close_range\(3`,
		"PR_SET_DUMPABLE", "MS_PRIVATE", `pivot_root\("\.", "\."`, "MNT_DETACH", "PR_SET_NO_NEW_PRIVS", "PR_SET_SECUREBITS",
		`setresuid\(65534`, `capset\(`, `RLIMIT_NPROC, \{rlim_cur=1,`, `seccomp\(`, `write\(`, `execve\("/probe"`,
	} {
		at := regexp.MustCompile(call).FindStringIndex(rest)
		if at == nil {
			t.Fatalf("no %s in its place; after the layer before it came:\n%s", call, rest)
		}
		rest = rest[at[1]:]
	}
}

func TestTheRootIsLeftAlone(t *testing.T) {
	bothWays(t, func(t *testing.T, u user) {
		u.ownRoot()
		u.SmallDisk(u.Mkdir("root/mounted"), 1)
		u.Sh("chmod 777 root/mounted")
		const list = "find root -printf '%p %C@\n'; cat /proc/self/mountinfo"
		before := u.Sh(list)
		for _, file := range []string{"/new", "/mounted/new"} {
			u.jail("--root=root -- /probe create", file).Expect(1, "Read-only file system")
		}
		u.recorded("sandbox.root_read_only=true")
		if after := u.Sh(list); after != before {
			t.Errorf("before:\n%s\nafter:\n%s", before, after)
		}
		for _, file := range []string{"/new", "/mounted/new"} {
			u.jail("--root=root --writable -- /probe create", file).Expect(0)
			u.Sh("test -f root" + file)
		}
		u.recorded("sandbox.root_read_only=false")

		readOnly := u.Mkdir("read-only")
		check(t, unix.Mount(guests, readOnly, "", unix.MS_BIND, ""))
		defer func() { _ = unix.Unmount(readOnly, unix.MNT_DETACH) }()
		check(t, unix.Mount("", readOnly, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY|unix.MS_NODEV, ""))
		u.jail("--root=read-only -- /probe").Expect(0, "ok")
	})
}

func TestLimitsBite(t *testing.T) {
	bothWays(t, func(t *testing.T, u user) {
		u.ownRoot()
		for _, c := range []struct{ flag, probe, refusal string }{
			{"--max-memory=64M", "allocate 100", "Cannot allocate memory"},
			{"--max-files=8", "open 6", "Too many open files"},
			{"--max-processes=4", "fork 4", "Resource temporarily unavailable"},
			{"--max-file-size=1K", "grow /file 1025", "File too large"},
		} {
			u.jail("--root=root --writable -- /probe "+c.probe).Expect(0, "ok")
			u.jail("--root=root --writable "+c.flag+" -- /probe "+c.probe).Expect(1, c.refusal)
		}
		u.recorded("sandbox.limits.file_size_bytes=1024 outcome=exited")

		u.jail("--timeout=100ms -- /probe stay marker-timeout").Expect(1, "timed out after 100ms", "--timeout")
		u.recorded("timeout signal verdict=REJECT outcome=killed signal=SIGKILL")
		if left := lab.Processes("marker-timeout"); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
		u.jail("--max-cpu=1 --timeout=0 -- /probe spin").Expect(1, "CPU limit of 1s")
		r := u.recorded("limit_hit verdict=REJECT")
		if used, _ := strconv.Atoi(r["resources.user_cpu_ns"]); used < 1e8 {
			t.Errorf("the record shows %d ns of CPU time", used)
		}

		// A limit cannot be raised above the caller's, and the record has the one in force.
		u.Must("prlimit", append([]string{"--nofile=100", "lazaret-jail"}, jailArgs("-- /probe")...)...)
		u.recorded("sandbox.limits.files=100")
	})
}

func TestTheGuestDiesWithTheJail(t *testing.T) {
	bothWays(t, func(t *testing.T, u user) {
		for _, signal := range []unix.Signal{unix.SIGKILL, unix.SIGTERM, unix.SIGINT} {
			jail := u.Start("lazaret-jail", jailArgs("--timeout=0 -- /probe stay marker-stay")...)
			jail.WaitFor("staying")
			if all := lab.Processes("marker-stay"); len(all) != 4 {
				t.Fatalf("want the jail, its warden and two guests: %v", all)
			}
			jail.Signal(signal)
			lab.Eventually(t, "the guest is gone", func() bool { return len(lab.Processes("marker-stay")) == 0 })
			jail.Wait().Expect(128 + int(signal))
			if signal != unix.SIGKILL {
				u.recorded(fmt.Sprint("interrupted verdict=UNCERTAIN exit_code=", 128+int(signal)))
			}
		}
		// The same holds at any moment of the start.
		u.Sh(`for i in $(seq 10 70); do
			timeout --foreground -s KILL 0.00$i lazaret-jail --root=` + guests + ` --quiet --timeout=0 -- /probe stay marker-early || :
		done >/dev/null 2>&1`)
		lab.Eventually(t, "every guest is gone", func() bool { return len(lab.Processes("marker-early")) == 0 })
	})
}

func TestOnlyNamedVariablesEnter(t *testing.T) {
	u := login(t, lab.Podman4)
	u.Setenv("TOKEN", "s3cret")
	if got := u.jail("-- /probe env").Expect(0).Stdout; got != "" {
		t.Errorf("by default: %q", got)
	}
	got := u.jail("--env=TOKEN --env=UNSET --env=A=1 --env A=b=c --env=EMPTY= -- /probe env s3cret").Expect(0).Stdout
	if got != "TOKEN=s3cret\nA=b=c\nEMPTY=\n" || strings.Contains(u.ReadFile("log"), "s3cret") {
		t.Errorf("got %q, and the records\n%s", got, u.ReadFile("log"))
	}
}

func TestTheCallersTerminalAndDirectoriesStayOut(t *testing.T) {
	u := login(t, lab.Podman4)
	terminal := u.Terminal(guests + "/probe terminal; echo outside=$?")
	terminal.WaitFor("outside=0")
	terminal.Enter("lazaret-jail --root=" + guests + " -- /probe terminal; echo inside=$?")
	terminal.WaitFor("inside=1")
	terminal.Enter("lazaret-jail --root=" + guests + " -- /probe stay")
	terminal.WaitFor("staying")
	terminal.Keys("C-c")
	terminal.WaitFor("the jail got SIGINT")

	u.Run("sh", "-c", "lazaret-jail --root="+guests+" -- /probe </").Expect(101, "standard input is a directory")
}
