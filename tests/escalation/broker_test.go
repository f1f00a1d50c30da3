package escalation_test

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/bpf/brokerbpf"
	"lazaret/internal/pki"
	"lazaret/internal/proto/agentbroker"
	"lazaret/internal/proto/brokerkeeper"
	"lazaret/tests/lab"
)

// socket is where the sandbox's broker listens on the host.
func (s sandbox) socket() string {
	paths, _ := filepath.Glob(s.u.Path("~/sockets/" + s.name + "-*.sock"))
	if len(paths) != 1 {
		s.u.T.Fatalf("sockets: %q", paths)
	}
	return paths[0]
}

func (s sandbox) credentials() *tls.Config {
	read := func(name string) []byte { return []byte(s.sh("cat /run/lazaret/certs/" + name).Expect(0).Stdout) }
	config, _, err := pki.ClientConfig(read(brokerkeeper.AuthorityFile), read(brokerkeeper.CertificateFile), read(brokerkeeper.KeyFile))
	must(s.u.T, err)
	return config
}

// dialAs connects from a thread that is uid for the moment.
func dialAs(uid int, path string) (conn net.Conn, err error) {
	var thread sync.WaitGroup
	thread.Go(func() {
		runtime.LockOSThread()
		if _, _, errno := syscall.RawSyscall(syscall.SYS_SETRESUID, ^uintptr(0), uintptr(uid), ^uintptr(0)); errno != 0 {
			err = errno
			return
		}
		if conn, err = net.Dial("unix", path); err == nil {
			err = conn.SetDeadline(time.Now().Add(time.Minute))
		}
		_, _, _ = syscall.RawSyscall(syscall.SYS_SETRESUID, ^uintptr(0), 0, ^uintptr(0))
		runtime.UnlockOSThread()
	})
	thread.Wait()
	return conn, err
}

// speak sends bytes over TLS and returns the answer, which is empty if there is none.
func speak(uid int, socket string, config *tls.Config, request string) (response agentbroker.Response) {
	conn, err := dialAs(uid, socket)
	if err != nil {
		return response
	}
	defer conn.Close()
	client := tls.Client(conn, config)
	_, _ = io.WriteString(client, request)
	_ = json.NewDecoder(client).Decode(&response)
	return response
}

const echoRequest = `{"request_id": "r1", "profile": "shell", "command": "echo hello", "justification": "test"}`

func TestOnlyTheSandboxsOwnCertificateIsServed(t *testing.T) {
	lab.Each(t, func(t *testing.T, u *lab.User) {
		u.Config("escalation.auto_approve = ['echo']\nescalation.socket_dir = '~/sockets'")
		startApprover(u)
		box, other := launch(u, "box"), launch(u, "other")
		own, socket := box.credentials(), box.socket()
		box.sh("! touch /run/lazaret/certs/client.key; ! rm /run/lazaret/escalate.sock; test $(find /run/lazaret -name '*.sock' | grep -c escalate) = 1").Expect(0)
		if name := own.Certificates[0].Leaf.URIs[0].String(); !strings.HasPrefix(name, "lazaret://shell/box-") {
			t.Errorf("the certificate names %s", name)
		}
		if r := speak(u.UID, socket, own, echoRequest+"\n"); !r.Approved || r.Stdout != "hello\n" || r.ID != "r1" {
			t.Fatalf("%+v", r)
		}

		none, foreign, old := own.Clone(), own.Clone(), own.Clone()
		none.Certificates, old.MinVersion, old.MaxVersion = nil, tls.VersionTLS12, tls.VersionTLS12
		theirs := other.credentials().Certificates[0]
		foreign.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &theirs, nil }
		for name, config := range map[string]*tls.Config{"no certificate": none, "another sandbox's": foreign, "TLS 1.2": old} {
			expectEqual(t, name, speak(u.UID, socket, config, echoRequest).Status, "")
		}
		expectEqual(t, "another user", speak(0, socket, own, echoRequest).Status, "")

		for _, bad := range []string{
			strings.Replace(echoRequest, `"shell"`, `"claude"`, 1),
			strings.Replace(echoRequest, `"command"`, `"Command"`, 1),
			strings.Replace(echoRequest, `{`, `{"command": "true", `, 1),
			strings.Replace(echoRequest, `{`, `{"approved": true, `, 1),
			strings.Replace(echoRequest, `{`, `{"version": 2, `, 1),
			strings.Replace(echoRequest, `hello`, "\xff", 1),
			strings.Replace(echoRequest, `hello`, `'hello`, 1),
			strings.Replace(echoRequest, `test`, strings.Repeat("x", agentbroker.MaxRequest), 1),
			echoRequest + "{}", "[]", "}",
		} {
			if r := speak(u.UID, socket, own, bad); r.Status != agentbroker.Invalid || r.Approved {
				t.Errorf("%.100s: %+v", bad, r)
			}
		}
		lines, _ := audit(u)
		expectEqual(t, "commands run", strings.Count(strings.Join(lines, "\n"), "command automatic"), 1)
		u.Launch("log").Expect(0, "not authenticated", "belongs to user", "given twice")
		u.Launch("stop", "--all").Expect(0)
		expectAbsent(u, socket)
	})
}

// status reads a field of /proc/PID/status.
func status(t testing.TB, pid int, field string) string {
	t.Helper()
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(t, err)
	_, rest, _ := strings.Cut(string(data), "\n"+field+":")
	return strings.Fields(rest)[0]
}

func expectPeakUnder(t *testing.T, program string, mebibytes int) {
	t.Helper()
	for _, p := range lab.Processes(program) {
		if len(p.Args) == 1 {
			peak := int(p.PeakMemory(t) * 1e6 / (1 << 20))
			if t.Logf("%s peaked at %d MiB", program, peak); peak >= mebibytes {
				t.Errorf("the limit is %d", mebibytes)
			}
			return
		}
	}
	t.Errorf("%s has died", program)
}

func TestTheBrokerIsConfinedAndItsDeathIsSafe(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.Config("escalation.auto_approve = ['echo']")
	a, box := startApprover(u), launch(u, "box")
	broker := onlyProcess(t, "lazaret-broker")
	for field, want := range map[string]string{"Seccomp": "2", "NoNewPrivs": "1", "CapEff": "0000000000000000", "CapPrm": "0000000000000000"} {
		expectEqual(t, field, status(t, broker, field), want)
	}
	// The tests of internal/confine show that under this very filter nothing can be opened, connected to or run.
	if !slices.Equal(lab.SeccompFilter(t, broker), brokerbpf.Broker.For(broker, unix.SECCOMP_RET_KILL_PROCESS)) {
		t.Error("the broker runs under some other filter")
	}
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", broker))
	for _, path := range descriptors {
		if target, _ := os.Readlink(path); strings.HasPrefix(target, "/") && target != os.DevNull {
			t.Errorf("the broker holds %s", target)
		}
	}
	must(t, syscall.Kill(broker, syscall.SIGSTOP))
	must(t, syscall.Kill(broker, syscall.SIGCONT))
	box.ask("--", "echo", "alive").Wait().Expect(0, "alive")

	client := box.ask("--", "touch", "marker")
	a.WaitFor("touch marker")
	must(t, syscall.Kill(broker, syscall.SIGKILL))
	client.Wait().Expect(125, "outcome is unknown")
	a.WaitFor(idle, "withdrawn")
	// Each new broker serves the same socket and the same approver, until the restarts are used up.
	for restarts := 1; restarts <= 5; restarts++ {
		lab.Eventually(t, "a restart", func() bool { return strings.Count(u.Launch("log").Stdout, "restarted") == restarts })
		box.ask("--", "echo", "back").Wait().Expect(0, "back")
		must(t, syscall.Kill(onlyProcess(t, "lazaret-broker"), syscall.SIGKILL))
	}
	lab.Eventually(t, "the last broker's end", func() bool { return strings.Contains(u.Launch("log").Stdout, "has lost") })
	box.ask("--", "echo", "dead").Wait().Expect(125, "broker has ended")
	u.Launch("ps").Expect(0, "degraded", "broker")
	u.Launch("stop", "box").Expect(0, "restarted the broker of box", "box has lost its host commands")
	expectAbsent(u, "marker")
	expectRecords(u, "sandbox failed")
}

// memoryCap makes an allocation beyond 400 MiB fail, in the approver and in all that it starts.
const memoryCap = "ulimit -d 409600;"

func TestAFloodHurtsOnlyItsOwnSandbox(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.Config("escalation.auto_approve = ['echo']\nescalation.auto_approve_exact = ['head -c 9000000 /dev/zero']\nescalation.socket_dir = '~/sockets'")
	a, noisy, quiet := startApprover(u, memoryCap), launch(u, "noisy"), launch(u, "quiet")
	config, socket := noisy.credentials(), noisy.socket()
	var held []net.Conn
	hold := func(request string) {
		conn, err := dialAs(u.UID, socket)
		must(t, err)
		if held = append(held, conn); request != "" {
			_, _ = io.WriteString(tls.Client(conn, config), request)
		}
	}
	release := func() {
		for _, conn := range held {
			_ = conn.Close()
		}
		held = nil
		a.WaitFor(idle)
		lab.Eventually(t, "the sandbox is served again", func() bool { return speak(u.UID, socket, config, echoRequest).Approved })
	}
	served := func() { quiet.ask("--", "echo", "served").Wait().Expect(0, "served") }

	// A full queue: one more is refused at once, and the other sandbox is next whatever the order of arrival.
	for i := range agentbroker.MaxPending {
		hold(strings.Replace(echoRequest, "echo hello", fmt.Sprint("touch noise", i), 1))
	}
	a.WaitFor("15 more waiting")
	expectEqual(t, "one too many", speak(u.UID, socket, config, echoRequest).Status, agentbroker.Busy)
	client := quiet.ask("--", "touch", "wanted")
	a.answer("d", "16 more waiting", "noisy (profile")
	a.answer("a", "quiet (profile", "touch wanted")
	client.Wait().Expect(0)
	release()

	// The largest answers, to clients that read nothing.
	for range agentbroker.MaxPending {
		hold(strings.Replace(echoRequest, "echo hello", "head -c 9000000 /dev/zero", 1))
	}
	lab.Eventually(t, "they have run", func() bool {
		lines, _ := audit(u)
		return strings.Count(strings.Join(lines, "\n"), "finished head") >= agentbroker.MaxPending/2 // a few may find the last slots still taken
	})
	served()
	release()

	// Connections that say nothing: those over the limit are closed.
	for range 300 {
		hold("")
	}
	// A silent connection also ends at its deadline, so count them once the broker has come to a later one.
	speak(u.UID, socket, config, echoRequest)
	for _, broker := range lab.Processes("lazaret-broker") {
		if open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", broker.PID)); len(open) > 100 {
			t.Errorf("a broker holds %d descriptors", len(open))
		}
	}
	_, err := held[len(held)-1].Read(make([]byte, 1))
	expectEqual(t, "the last connection", err, io.EOF)
	served()
	release()

	// Large requests that need no human, as fast as they go.
	var flood sync.WaitGroup
	for range 4 {
		flood.Go(func() {
			for range 60 {
				speak(u.UID, socket, config, strings.Replace(echoRequest, "echo hello", "missing "+strings.Repeat("x", 30000), 1))
			}
		})
	}
	served()
	flood.Wait()
	u.Launch("log").Expect(0, "too many requests")
	if size := len(u.ReadFile("~/.local/state/lazaret/audit.jsonl")); size > 3<<20 {
		t.Errorf("the audit log grew to %d bytes", size)
	}
	expectPeakUnder(t, "lazaret-approve", 256)
	expectPeakUnder(t, "lazaret-broker", 320)
}
