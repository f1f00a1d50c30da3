package sandboxinit

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"lazaret/internal/plan"
	"lazaret/internal/proto/keeperinit"
	"lazaret/internal/stream"
)

const relayTimeout = 5 * time.Second

var loopbacks = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}

// A target is where a relay leads.
type target struct {
	addr   netip.Addr // the zero value is this container's loopback
	port   uint16
	byDoor bool
}

// relaysFor returns the addresses at which init is to listen. own lists the ports of this container's programs.
func relaysFor(given keeperinit.Ports, own []uint16) map[netip.AddrPort]target {
	relays := map[netip.AddrPort]target{}
	offer := func(port uint16, to target) { // the first offer counts
		for _, loopback := range loopbacks {
			at := netip.AddrPortFrom(loopback, port)
			if _, taken := relays[at]; !taken && !slices.Contains(own, port) && !slices.Contains(given.Reserved, port) {
				relays[at] = to
			}
		}
	}
	for _, port := range given.Host {
		offer(port.Inner, target{addr: given.Hub, port: port.Inner})
	}
	for _, member := range given.Members {
		for _, port := range member.Ports {
			if port.Host != port.Inner || slices.Contains(member.Listening, port.Inner) {
				offer(port.Host, target{member.Addr, port.Inner, true})
			}
		}
	}
	for index, member := range given.Members {
		for _, port := range member.Listening {
			if index != given.Self {
				offer(port, target{member.Addr, port, true})
			}
		}
	}
	// A service's names lead to its address. Its program may listen only on the loopback, or trust only that.
	// gVisor lets this listener stand beside one for all addresses; where it does not, that one gets the clients.
	if given.Self > 0 {
		for _, port := range own {
			relays[netip.AddrPortFrom(given.Members[given.Self].Addr, port)] = target{port: port}
		}
	}
	return relays
}

func (t target) dial() (net.Conn, error) {
	switch {
	case !t.addr.IsValid():
		return dialAny(loopbacks, t.port)
	case !t.byDoor:
		return dialAny([]netip.Addr{t.addr}, t.port)
	}
	door, err := dialAny([]netip.Addr{t.addr}, keeperinit.DoorPort)
	if err != nil {
		return nil, err
	}
	if err := binary.Write(door, binary.BigEndian, t.port); err != nil {
		return nil, errors.Join(err, door.Close())
	}
	return door, nil
}

func dialAny(addrs []netip.Addr, port uint16) (conn net.Conn, err error) {
	dialer := net.Dialer{Timeout: relayTimeout, KeepAlive: -1}
	for _, addr := range addrs {
		if conn, err = dialer.Dial("tcp", netip.AddrPortFrom(addr, port).String()); err == nil {
			break
		}
	}
	return conn, err
}

// carry joins each client of listener to the server that dial finds for it, until listener is closed.
func carry(listener net.Listener, dial func(client net.Conn) (net.Conn, error)) {
	stream.Serve(listener.Accept, func(client net.Conn) {
		if server, err := dial(client); err == nil {
			stream.Join(client, server)
		} else {
			_ = client.Close()
		}
	})
}

func addrOf(end net.Addr) netip.Addr {
	parsed, _ := netip.ParseAddrPort(end.String()) // the zero value is nobody's
	return parsed.Addr()
}

func isHostPort(given keeperinit.Ports, port uint16) bool {
	return slices.ContainsFunc(given.Host, func(host plan.Port) bool { return host.Inner == port })
}
