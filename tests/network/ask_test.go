package network

import (
	"strings"
	"testing"

	"lazaret/tests/lab"
)

func TestAsk(t *testing.T) {
	log := new(recorder)
	lab.World.HTTP(t, ":80", log)
	lab.World.HTTP(t, ":8080", log)
	lab.World.HTTPS(t, ":443", log)
	lab.Each(t, func(t *testing.T, u *lab.User) {
		name := func(label string) string { return label + "." + string(u.Variant) + ".example.test" }
		for _, label := range []string{"listed", "once", "session", "kept", "no", "alone", "left"} {
			lab.DNS.Set(t, name(label), lab.Internet)
		}
		lab.DNS.Set(t, name("inward"), lab.LAN)
		// Connections are asked about even where host commands are off.
		off := map[lab.Variant]string{lab.Podman5: "[escalation]\nenabled = false"}[u.Variant]
		configure(u, `egress = "ask"`, `allow_domains = ["`+name("listed")+`"]`, off)
		s := start(u)
		s.sh(curl + name("listed")).Expect(0)
		s.sh("! " + curl + name("alone")).Expect(0)

		approver := u.Terminal("lazaret-approve")
		approver.WaitFor("No request is waiting", "net")
		lab.Eventually(t, "the approver to reach the router", func() bool { return attached(s, approver, name("hello")) })
		waiting := func(script string, shown ...string) *lab.Process {
			p := u.Start("lazaret-launch", "exec", "net", "--", "sh", "-ec", script)
			approver.WaitFor(append(shown, "Let the sandbox connect?", "[A]")...)
			return p
		}
		decide := func(key string, p *lab.Process) lab.Result {
			approver.Keys(key)
			approver.WaitFor("No request is waiting")
			return p.Wait()
		}

		// The burst is in the router before the prompt is answered, so one key must let all of it through.
		burst := waiting(`python3 -c '
import socket
held = [socket.create_connection(("`+name("once")+`", 80)) for _ in range(20)]
print("opened", flush=True)
for s in held:
    s.sendall(b"GET / HTTP/1.0\r\nHost: `+name("once")+`\r\n\r\n")
print(sum(b"served" in s.makefile("rb").read() for s in held), "answered")'`, name("once"), "80")
		burst.WaitFor("opened")
		s.sh(curl + name("listed")).Expect(0)
		if lab.DNS.Asked(name("once")) {
			t.Error("a name reached the resolver before it was allowed")
		}
		decide("a", burst).Expect(0, "20 answered")
		decide("d", waiting("! "+curl+name("once")+"/again")).Expect(0)

		decide("s", waiting(curl+"-k https://"+name("session"), "443")).Expect(0, "served")
		s.sh(curl + name("session")).Expect(0)
		decide("r", waiting(curl+name("kept")+":8080", "8080")).Expect(0, "served")
		decide("d", waiting("! "+curl+name("no")+"/no")).Expect(0)
		s.sh("! " + curl + name("no") + "/no").Expect(0) // a retry does not ask again
		decide("a", waiting("! "+curl+name("inward")+"/inward")).Expect(0)

		left := waiting("! " + curl + name("left") + "/left")
		approver.Keys("C-c")
		left.Wait().Expect(0)
		s.Wait().Expect(0, "no lazaret-approve was running", "you denied it")
		for _, path := range []string{"/again", "/no", "/inward", "/left"} {
			log.never(t, path)
		}
		for _, label := range []string{"alone", "no", "left"} {
			if lab.DNS.Asked(name(label)) {
				t.Errorf("%s was denied, yet reached the resolver", name(label))
			}
		}

		kept := name("kept") + ":8080"
		u.Launch("check", "net").Expect(0, kept)
		u.Inside("net", curl+kept+"; ! "+curl+name("session")).Expect(0, "served")
		u.Launch("forget", "net", name("kept")+":22").Expect(125, "is not remembered")
		u.Launch("forget", "net").Expect(2, "--all")
		u.Launch("forget", "net", name("kept")).Expect(0, "no longer allows "+kept)
		lacks(t, "check", u.Launch("check", "net").Expect(0).Stdout, kept)
		u.Inside("net", "! "+curl+kept).Expect(0, "refused "+kept)
	})
}

// attached tries one connection, and denies it if it was asked about.
func attached(s sandbox, approver *lab.Terminal, name string) (asked bool) {
	p := s.u.Start("lazaret-launch", "exec", "net", "--", "curl", "-s", name)
	approver.WaitUntil("a prompt or a refusal", func(screen string) bool {
		asked = strings.Contains(screen, "[A]")
		return asked || !p.Running()
	})
	if asked {
		approver.Keys("d")
		approver.WaitFor("No request is waiting")
	}
	p.Wait()
	return asked
}
