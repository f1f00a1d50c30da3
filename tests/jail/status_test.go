package jail

import (
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lazaret/tests/lab"
)

func TestTheRecordTellsTheProgramsStatusFromTheJails(t *testing.T) {
	bothWays(t, func(t *testing.T, u user) {
		for _, status := range []int{1, 3, 103, 125} {
			n := strconv.Itoa(status)
			if r := u.jail("-- /probe exit " + n).Expect(status); r.Stderr != "" {
				t.Error(r)
			}
			u.recorded("exit_nonzero outcome=exited verdict=UNCERTAIN exit_code=" + n + " program_exit_code=" + n)
		}
		u.jail("-- /probe crash").Expect(1, "SIGSEGV")
		u.recorded("signal verdict=REJECT outcome=killed exit_code=1 program_exit_code=null signal=SIGSEGV")
		u.jail("-- /missing").Expect(103, "no such file", guests)
		u.recorded("not_started outcome=not_started exit_code=103 program_exit_code=null content_fingerprint=")
	})
}

// An outer filter refuses one call at a time, as an old kernel or a container would.
func TestALayerThatFailsStopsTheRun(t *testing.T) {
	bothWays(t, func(t *testing.T, u user) {
		for _, c := range []struct {
			call, status    int
			message, record string
		}{
			{unix.SYS_SWAPOFF, 0, "ok", "outcome=exited"},
			{unix.SYS_CLONE3, 125, "create the namespaces", "sandbox.namespaces=[] sandbox.limits=null"},
			{unix.SYS_CLOSE_RANGE, 101, "close the inherited descriptors", "sandbox.descriptors_closed=false"},
			{unix.SYS_PIVOT_ROOT, 104, "pivot_root", "sandbox.pivot_root= sandbox.no_new_privs=false"},
			{unix.SYS_CAPSET, 105, "drop the capabilities", "sandbox.no_new_privs=true sandbox.capabilities_dropped=false"},
			{unix.SYS_SECCOMP, 102, "install the seccomp profile", "sandbox.capabilities_dropped=true sandbox.seccomp_filter=none"},
		} {
			args := append([]string{"under", "refusal", strconv.Itoa(c.call), "lazaret-jail"}, jailArgs("--seccomp-enforce -- /probe")...)
			if r := u.Run(guests+"/probe", args...).Expect(c.status, c.message); c.status != 0 && r.Stdout != "" {
				t.Errorf("the guest ran: %v", r)
			}
			u.recorded(c.record)
		}
	})
}

func TestMistakesGetACauseAndAFix(t *testing.T) {
	u := login(t, lab.Podman4)
	u.ownRoot()
	u.Sh("cp /bin/true root/dynamic; echo text >root/text; cp root/text root/junk; chmod +x root/junk; mkfifo root/pipe; " +
		"install -m 111 root/probe root/unreadable; echo notes >notes")
	for _, c := range []struct {
		args   string
		status int
		text   string
	}{
		{"", 2, "no program"},
		{"--root= -- /probe", 2, "--root: the path is empty"},
		{"--rot=x -- /probe", 2, "--rot"},
		{"--seccomp-profile=strict -- /probe", 2, "dynamic-v1"},
		{"--timeout=soon -- /probe", 2, "30s"},
		{"--max-memory=1.5G -- /probe", 2, "512K"},
		{"--user=4294967295 -- /probe", 2, "--user"},
		{"--root=missing -- /probe", 104, "no such file"},
		{"--root=notes -- /probe", 104, "not a directory"},
		{"--root=root -- /dynamic", 103, "loader"},
		{"--root=root -- /text", 103, "chmod"},
		{"--root=root -- /junk", 103, "#!"},
		{"--root=root -- /pipe", 103, "permission denied"},
		{"--root=root -- /unreadable", 103, "fingerprint"},
		{"--audit=notes -- /probe", 125, "something other than audit records"},
		{"--audit=/dev/null -- /probe", 125, "not a regular file"},
		{"--audit=/usr/log -- /probe", 125, "--quiet"},
	} {
		if r := u.jail(c.args).Expect(c.status, c.text, "hint: "); r.Stdout != "" {
			t.Errorf("the guest ran: %v", r)
		}
	}
	u.Run("lazaret-jail", "--", "/probe").Expect(2, "--root is required")
	u.Run("lazaret-jail", "--help").Expect(0, "--seccomp-enforce")
	u.jail("--root=root --quiet -- /unreadable").Expect(0, "ok")
	u.jail("--verbose -- probe").Expect(0, "ok", "pivot_root", "verdict DETERMINISTIC")
}

func TestSelfHash(t *testing.T) {
	u := login(t, lab.Podman4)
	hash := u.Must("b2sum", "-l", "256", lab.Bin+"/lazaret-jail")[:64]
	u.jail("--self-hash="+hash+" -- /probe").Expect(0, "ok")
	u.jail("--self-hash="+strings.ToUpper(hash)+" -- /probe").Expect(0, "ok")
	for _, bad := range []string{"", hash[2:], "zz" + hash[2:]} {
		u.jail("--self-hash="+bad+" -- /probe").Expect(2, "64 hexadecimal digits")
	}
	u.Sh("cp " + lab.Bin + "/lazaret-jail altered; echo >>altered")
	if r := u.Run(u.Path("altered"), jailArgs("--self-hash="+hash+" -- /probe")...).Expect(3, "does not match"); r.Stdout != "" {
		t.Errorf("the guest ran: %v", r)
	}
}
