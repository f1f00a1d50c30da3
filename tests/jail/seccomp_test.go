package jail

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lazaret/internal/bpf/jailbpf"
	"lazaret/tests/lab"
)

// bare has the guest without a C library make one call, and returns all that was printed.
func (u user) bare(flags string, call ...uint64) string {
	cmd := u.Command("lazaret-jail", jailArgs("--quiet "+flags+" -- /bare")...)
	words, _ := binary.Append(nil, binary.LittleEndian, append(call, make([]uint64, 7-len(call))...))
	cmd.Stdin = bytes.NewReader(words)
	out, _ := cmd.CombinedOutput()
	if !bytes.HasPrefix(out, []byte("hello\n")) {
		u.T.Fatalf("the guest did not start: %s", out)
	}
	return string(out)
}

func TestWhitelistIsExactlyFifteenCalls(t *testing.T) {
	u := login(t, lab.Podman4)
	const whitelist = "--seccomp-profile=whitelist-v1"
	allowed := strings.Fields(`read write openat close lseek brk mmap munmap execve exit_group
		rt_sigaction rt_sigprocmask getrandom clock_gettime fstat`)
	const invalid, private = 1<<64 - 1, unix.MAP_PRIVATE | unix.MAP_ANONYMOUS
	for number, name := range jailbpf.Names {
		if name == "" || strings.HasPrefix(name, "uprobe") || name == "uretprobe" { // the kernel never filters these
			continue
		}
		out := u.bare(whitelist, uint64(number), invalid, 0, 0, private)
		killed := strings.Contains(out, "seccomp killed the program for the system call "+name+",")
		survived := strings.Contains(out, "survived") || name == "exit_group"
		if want := slices.Contains(allowed, name); killed == want || survived != want {
			t.Errorf("%s: %s", name, out)
		}
	}
	for _, call := range [][]uint64{
		{unix.SYS_MMAP, 0, 4096, unix.PROT_READ, unix.MAP_SHARED | unix.MAP_ANONYMOUS},
		{unix.SYS_MMAP, 0, 4096, unix.PROT_READ, unix.MAP_PRIVATE},
		{unix.SYS_MMAP, 0, 4096, unix.PROT_EXEC, private},
		{unix.SYS_GETPID},
		{0x4000_0000 | unix.SYS_READ, invalid}, // the x32 ABI
	} {
		if out := u.bare("", call...); !strings.Contains(out, "survived") {
			t.Errorf("%x without seccomp: %s", call, out)
		}
		if out := u.bare(whitelist, call...); strings.Contains(out, "survived") || !strings.Contains(out, "seccomp") {
			t.Errorf("%x: %s", call, out)
		}
	}
	u.jail(whitelist+" -- /bare").Expect(0, "hello")
	u.recorded("sandbox.seccomp_filter=whitelist-v1 sandbox.seccomp_whitelist_size=15 sandbox.seccomp_arg_rules_size=2")
}

func TestEachProfileRunsItsKindOfProgram(t *testing.T) {
	bothWays(t, func(t *testing.T, u user) {
		const dynamic = "--seccomp-profile=dynamic-v1 "
		u.jail("--seccomp-enforce -- /bare").Expect(0, "hello")
		u.jail("--seccomp-enforce -- /probe ordinary").Expect(0, "ok")
		u.recorded("sandbox.seccomp_filter=static-v1 verdict=DETERMINISTIC")
		u.jail("--seccomp-profile=whitelist-v1 -- /probe").Expect(1, "seccomp", "static-v1")
		u.jail("-- /gopher").Expect(0, "<nil> <nil> ok")
		u.jail(dynamic+"-- /gopher").Expect(0, "<nil> <nil> ok")
		u.jail("--seccomp-enforce -- /gopher")
		if r := u.lastRecord("log"); r["verdict"] == "DETERMINISTIC" {
			t.Errorf("Go ran under static-v1: %v", r)
		}
		u.jail(dynamic+"--root=/ -- bash -ec", `ls -l /usr | sort | head -1; id -u; sleep 0.01; find /etc/passwd
			python3 -c 'import threading as t; t.Thread(target=print, args=[6 * 7]).start()'`).Expect(0, "65534", "42")
	})
}

func TestAForbiddenCallIsNamed(t *testing.T) {
	bothWays(t, func(t *testing.T, u user) {
		for _, c := range []struct{ profile, probe, call string }{
			{"static-v1", "socket", "socket"}, {"static-v1", "fork 1", "clone"}, {"static-v1", "code", "mmap"},
			{"dynamic-v1", "socket", "socket"}, {"dynamic-v1", "unshare", "unshare"},
		} {
			u.jail("-- /probe "+c.probe).Expect(0, "ok")
			u.recorded("sandbox.seccomp_filter=none sandbox.seccomp_whitelist_size=0")
			u.jail("--seccomp-profile="+c.profile+" -- /probe "+c.probe).Expect(1, "seccomp", c.call, c.profile)
			u.recorded("seccomp_kill verdict=REJECT outcome=killed seccomp_call=" + c.call)
		}
		// A child process cannot break the rules on its parent's behalf.
		u.jail("--root=/ -- sh -c", guests+"/probe socket; true").Expect(0, "ok")
		u.jail("--root=/ --seccomp-profile=dynamic-v1 -- sh -c", guests+"/probe socket; true").Expect(1, "socket")
	})
}

func TestTheKernelKillsWhereTheListenerIsTaken(t *testing.T) {
	u := login(t, lab.Podman4)
	under := []string{"under", "listener", strconv.Itoa(unix.SYS_SWAPOFF), "lazaret-jail"}
	u.Run(guests+"/probe", append(under, jailArgs("--seccomp-enforce -- /probe")...)...).Expect(0, "ok")
	u.Run(guests+"/probe", append(under, jailArgs("--seccomp-enforce -- /probe socket")...)...).Expect(1, "seccomp killed")
	u.recorded("seccomp_kill signal=SIGSYS seccomp_call= sandbox.seccomp_filter=static-v1")
}
