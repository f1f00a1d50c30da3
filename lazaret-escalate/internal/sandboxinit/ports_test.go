package sandboxinit

import (
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"slices"
	"testing"

	"lazaret/internal/plan"
	"lazaret/internal/proto/keeperinit"
)

var (
	hub, box  = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")
	one, two  = netip.MustParseAddr("192.0.2.3"), netip.MustParseAddr("192.0.2.4")
	threesome = keeperinit.Ports{Hub: hub, Host: []plan.Port{{Host: 1, Inner: 80}}, Members: []keeperinit.Member{
		{Addr: box, Listening: []uint16{3000}},
		{Addr: one, Listening: []uint16{80, 5432, 6379}, Ports: []plan.Port{{Host: 5433, Inner: 5432}}},
		{Addr: two, Listening: []uint16{3000, 5432, 6379}, Ports: []plan.Port{{Host: 5432, Inner: 5432}}},
	}}
)

func local(port uint16) netip.AddrPort { return netip.AddrPortFrom(loopbacks[0], port) }

func TestWhoAnswersOnTheLoopback(t *testing.T) {
	relays := relaysFor(threesome, []uint16{3000})
	for port, want := range map[uint16]target{
		80: {hub, 80, false}, 5433: {one, 5432, true}, 5432: {two, 5432, true}, 6379: {one, 6379, true}, 3000: {},
	} {
		if got := relays[local(port)]; got != want || relays[netip.AddrPortFrom(loopbacks[1], port)] != want {
			t.Errorf("port %d leads to %v, not %v", port, got, want)
		}
	}
}

func TestAServiceKeepsItsPortsAndOffersThemAtItsAddress(t *testing.T) {
	given := threesome
	given.Self, given.Reserved = 1, []uint16{5432}
	relays := relaysFor(given, []uint16{6379})
	for at, want := range map[netip.AddrPort]target{
		local(5432): {}, local(6379): {}, local(3000): {box, 3000, true}, netip.AddrPortFrom(one, 6379): {port: 6379},
	} {
		if got := relays[at]; got != want {
			t.Errorf("%s leads to %v, not %v", at, got, want)
		}
	}
}

func TestTheDoorOpensRelaysOnlyToTheKeeper(t *testing.T) {
	server, err := listen(local(0))
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	at := netip.MustParseAddrPort(server.Addr().String())
	if !slices.Contains(listeners(), at) {
		t.Errorf("%s is not among %v", at, listeners())
	}
	host := []plan.Port{{Inner: at.Port()}}
	for name, c := range map[string]struct {
		ports *ports
		opens bool
	}{
		"a program's port":        {&ports{given: keeperinit.Ports{Hub: hub}}, true},
		"a host port":             {&ports{given: keeperinit.Ports{Hub: hub, Host: host}}, false},
		"another's port":          {&ports{relays: map[netip.AddrPort]relay{at: {}}}, false},
		"a relay, for the keeper": {&ports{given: keeperinit.Ports{Hub: at.Addr(), Host: host}}, true},
	} {
		client, err := net.Dial("tcp", at.String())
		if err != nil {
			t.Fatal(err)
		}
		door, err := server.Accept()
		if err != nil || binary.Write(client, binary.BigEndian, at.Port()) != nil {
			t.Fatal(err)
		}
		opened := []io.Closer{client, door}
		if inner, err := c.ports.admit(door); err == nil {
			accepted, _ := server.Accept()
			opened = append(opened, inner, accepted)
		}
		if opens := len(opened) > 2; opens != c.opens {
			t.Errorf("%s opens: %v", name, opens)
		}
		for _, end := range opened {
			_ = end.Close()
		}
	}
}
