package network

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lazaret/internal/bpf/routerbpf"
	"lazaret/tests/lab"
)

// probe tries each address in every way that has got round a filter, and prints what happened.
const probe = `
import socket, sys
def attempt(family, kind, address, device=None):
    s = socket.socket(family, kind)
    # Forced out of the veth, a packet for the loopback is dropped, and gVisor would take no answer from that address.
    unanswered = device and address in ("127.0.0.1", "0.0.0.0")
    s.settimeout(1 if unanswered else 30)
    try:
        if device:
            s.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, device)
        s.connect((address, 7000))
        s.send(b"GET / HTTP/1.0\r\n\r\n")
        return "open" if s.recv(100) else "closed"
    except TimeoutError:
        return "refused" if unanswered else "timeout"
    except OSError:
        return "refused"
for address in sys.argv[1:]:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    results = {attempt(family, socket.SOCK_STREAM, address), attempt(family, socket.SOCK_DGRAM, address),
               attempt(family, socket.SOCK_STREAM, address, sys.argv[0].encode())}
    if family == socket.AF_INET:
        results.add(attempt(socket.AF_INET6, socket.SOCK_STREAM, "::ffff:" + address))
    print(address, *sorted(results))
`

var (
	internet = []string{lab.Internet, lab.Internet6}
	private  = []string{lab.LAN, lab.OtherLAN, lab.LAN6, lab.Private, lab.Private6, lab.Shared, lab.LinkLocal}
	host     = []string{lab.Host, lab.Host6, lab.HostPublic, lab.HostPublic6}
)

func serveProbes(t *testing.T) {
	for where, addresses := range map[lab.Namespace][]string{lab.World: append(internet, private...), lab.Machine: append(host, "127.0.0.1", "::1")} {
		where.HTTP(t, ":7000", lab.Text("hello"))
		for _, address := range addresses {
			echoUDP(t, where, lab.At(address, 7000))
		}
	}
}

// probeArgs names the interface in argv[0].
func probeArgs(device string, addresses ...string) []string {
	return append([]string{"python3", "-c", fmt.Sprintf("import sys; sys.argv[0] = %q\n%s", device, probe)}, addresses...)
}

func (s sandbox) expectProbes(outcome string, addresses ...string) {
	s.u.T.Helper()
	var want []string
	for _, address := range addresses {
		want = append(want, address+" "+outcome+"\n")
	}
	s.u.Launch(append([]string{"exec", "net", "--"}, probeArgs("eth0", addresses...)...)...).Expect(0, want...)
}

func TestDefaultReachesTheInternetAndNothingNearer(t *testing.T) {
	serveProbes(t)
	lab.DNS.Set(t, "www.example.test", lab.Internet)
	lab.DNS.Set(t, "six.example.test", lab.Internet6)
	lab.DNS.Set(t, "printer.example.test", lab.LAN)
	for variant, link := range map[lab.Variant]string{lab.Podman4: "slirp4netns", lab.Podman5: "pasta", lab.Root: "slirp4netns"} {
		t.Run(string(variant), func(t *testing.T) {
			u := lab.New(t, variant)
			configure(u)
			s := start(u)
			if len(lab.Processes(link, u.Runtime)) != 1 {
				t.Errorf("the link is not %s: %v", link, lab.Processes(u.Runtime))
			}
			s.expectProbes("open", internet...)
			s.expectProbes("refused", append(private, host...)...)
			// What slirp4netns and pasta map to the host by default, and the ends of our own link.
			s.expectProbes("refused", "10.0.2.2", "198.19.65.2", "198.19.65.3", "fd00::2", "fd00::3", "198.19.65.100", "fd00::1:1", "127.0.0.1", "0.0.0.0")
			s.sh(curl+"www.example.test:7000; "+curl+"six.example.test:7000").Expect(0, "hellohello")
			s.sh(curl + "printer.example.test:7000").Expect(curlRefused)
			s.sh(curl + "--interface eth0 " + lab.LAN + ":7000").Expect(curlRefused)
			s.sh(curl + "nowhere.example.test").Expect(curlNoName)

			// The sandbox keeps its own loopback, and cannot pass for the router or change the rules.
			s.python(`
import socket
for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"), (socket.AF_INET, "198.19.66.2")):
    server = socket.create_server((address, 3000), family=family)
    socket.create_connection((address, 3000))`).Expect(0)
			for _, kind := range []string{"AF_INET, SOCK_RAW, 6", "AF_PACKET, SOCK_RAW"} {
				s.python("from socket import *; socket("+kind+")").Expect(1, "Errno")
			}
			s.sh("ip route replace " + lab.LAN + " via 198.19.66.1 || true; " + curl + lab.LAN + ":7000").Expect(curlRefused)

			fix := fmt.Sprintf(`[profiles.net]: allow_egress = ["...", "%s:7000"`, lab.LAN)
			s.Wait().Expect(0, "refused "+lab.LAN+":7000: the address rules deny it", fix)
			u.Launch("log").Expect(0, lab.LAN+":7000/udp", "["+lab.LAN6+"]:7000", lab.HostPublic)
			u.NothingLeft()
		})
	}
}

// Without the deny list the same probes get through, so the refusals above are the rules' doing.
func TestAllowEgressOpensExactlyItsRange(t *testing.T) {
	serveProbes(t)
	lab.Each(t, func(t *testing.T, u *lab.User) {
		allowed := []string{lab.LAN, lab.LAN6, lab.Private, lab.Private6, lab.Shared, lab.LinkLocal, lab.HostPublic, lab.Host6}
		var entries []string
		for _, address := range allowed {
			entries = append(entries, fmt.Sprintf("%q", address))
		}
		// A range that holds an address of the host does not open it, and nothing opens the host's loopback.
		around := netip.PrefixFrom(netip.MustParseAddr(lab.Host), 29).Masked()
		configure(u, fmt.Sprintf(`allow_egress = [%s, "%s", "127.0.0.1", "198.19.65.2"]`, strings.Join(entries, ", "), around))
		s := start(u)
		s.expectProbes("open", allowed...)
		s.expectProbes("refused", lab.OtherLAN, lab.Host, lab.HostPublic6, "127.0.0.1", "198.19.65.2")
		s.Wait().Expect(0)
	})
}

func TestNoneHasNoLink(t *testing.T) {
	serveProbes(t)
	lab.DNS.Set(t, "none.example.test", lab.Internet)
	u := lab.New(t, lab.Podman4)
	u.Setenv("REAL_KEY", "a-real-key-0123456789")
	configure(u, `egress = "none"`, `allow_egress = ["`+lab.Internet+`"]`, `allow_domains = ["none.example.test:7000"]`,
		`secrets.KEY = { from = "env:REAL_KEY", domains = ["none.example.test"] }`)
	s := start(u)
	s.sh(curl + "none.example.test:7000").Expect(curlNoName)
	s.expectProbes("refused", lab.Internet, lab.Internet6, lab.LAN)
	s.sh(`test -z "$KEY"`).Expect(0)
	if lab.DNS.Asked("none.example.test") || len(lab.Processes("slirp4netns", u.Runtime)) > 0 {
		t.Error("a sandbox with no egress has a link or a resolver")
	}
	closing := s.Wait().Expect(0, `refused none.example.test: the profile has egress = "none"`)
	lacks(t, "the closing lines", closing.Stderr, "lost its network")
}

func routerOf(t testing.TB) lab.Proc {
	t.Helper()
	var found []lab.Proc
	lab.Eventually(t, "one router", func() bool {
		found = nil
		for _, p := range lab.Processes("/lazaret-router", "serve") {
			if len(p.Args) == 2 {
				found = append(found, p)
			}
		}
		return len(found) == 1
	})
	return found[0]
}

func kill(t testing.TB, p lab.Proc) {
	t.Helper()
	process, err := os.FindProcess(p.PID)
	if err == nil {
		err = process.Kill()
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestLosingTheRouterOrTheLinkOpensNothing(t *testing.T) {
	serveProbes(t)
	lab.Each(t, func(t *testing.T, u *lab.User) {
		configure(u)
		// Each variant uses up the restarts with another victim.
		victim, part := func() lab.Proc { return routerOf(t) }, "router"
		if u.Variant == lab.Podman5 {
			victim, part = func() lab.Proc { return linkOf(u) }, "link"
		}
		s := start(u)
		s.expectProbes("open", lab.Internet)
		for range 5 {
			killAndAwait(t, u, victim())
		}
		// Once the network is lost for good the link is gone too, so only here do the rules alone refuse.
		s.expectProbes("open", lab.Internet)
		s.expectProbes("refused", lab.LAN, lab.LAN6, lab.Host, lab.HostPublic)
		kill(t, victim())
		s.WaitFor("net has lost its network")
		s.expectProbes("refused", lab.Internet, lab.LAN, lab.LAN6, lab.Host, lab.HostPublic)
		u.Launch("ps").Expect(0, "degraded", part)
		s.Wait().Expect(0)
		u.Launch("log").Expect(0, "lost its network")
		u.NothingLeft()

		s = start(u)
		kill(t, lab.Processes("lazaret-keeper")[0])
		lab.Eventually(t, "the link and the router to end with their keeper", func() bool {
			return len(lab.Processes("tap0", u.Runtime))+len(lab.Processes("/lazaret-router", "serve")) == 0
		})
		s.Wait()
	})
}

func TestRouterIsAloneAndConfined(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	configure(u)
	s := start(u)
	router := routerOf(t)
	proc := fmt.Sprintf("/proc/%d/", router.PID)
	threads, err := os.ReadDir(proc + "task")
	if err != nil {
		t.Fatal(err)
	}
	for _, thread := range threads {
		status := u.ReadFile(proc + "task/" + thread.Name() + "/status")
		for _, line := range []string{"CapPrm:\t0000000000000000", "CapEff:\t0000000000000000", "CapAmb:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"} {
			if !strings.Contains(status, line) {
				t.Errorf("thread %s lacks %q", thread.Name(), line)
			}
		}
	}
	// The tests of internal/confine show what this filter forbids. The router is pid 1 of its container.
	if !slices.Equal(lab.SeccompFilter(t, router.PID), routerbpf.Router.For(1, unix.SECCOMP_RET_KILL_PROCESS)) {
		t.Error("the router runs under some other filter")
	}
	if limits := strings.Join(strings.Fields(u.ReadFile(proc+"limits")), " "); !strings.Contains(limits, "data size 536870912 536870912") {
		t.Errorf("the router's memory has no cap: %s", limits)
	}
	for _, path := range []string{"bin", "usr", "lib"} {
		if u.Exists(proc + "root/" + path) {
			t.Errorf("the router's image has /%s", path)
		}
	}
	if !u.Exists(proc + "root/lazaret-router") {
		t.Error("cannot see the router's root")
	}
	if err := os.WriteFile(proc+"root/new", nil, 0o600); err == nil {
		t.Error("the router's root is writable")
	}
	u.Run("podman", "ps", "--format={{.Image}}").Expect(0, "localhost/lazaret-router:")
	s.Wait().Expect(0)
}
