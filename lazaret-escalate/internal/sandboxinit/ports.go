package sandboxinit

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"lazaret/internal/proto/keeperinit"
)

// The pause between two looks for listening ports grows with the time that has passed, within these bounds.
const shortestLook, longestLook = 25 * time.Millisecond, 250 * time.Millisecond

// ports connects this container's loopback with the keeper and with the loopbacks of the other containers.
type ports struct {
	report func(keeperinit.Listening)

	mu     sync.Mutex
	given  keeperinit.Ports
	own    []uint16 // as last reported
	relays map[netip.AddrPort]relay
}

type relay struct {
	net.Listener
	to target
}

func listen(at netip.AddrPort) (net.Listener, error) {
	network := "tcp6"
	if at.Addr().Is4() {
		network = "tcp4"
	}
	config := net.ListenConfig{KeepAlive: -1}
	config.SetMultipathTCP(false)
	return config.Listen(context.Background(), network, at.String())
}

// openPorts opens the door.
func openPorts(report func(keeperinit.Listening)) (*ports, error) {
	door, err := listen(netip.AddrPortFrom(netip.IPv4Unspecified(), keeperinit.DoorPort))
	if err != nil {
		return nil, fmt.Errorf("cannot listen for the keeper: %w", err)
	}
	p := &ports{report: report, relays: map[netip.AddrPort]relay{}}
	go carry(door, p.admit)
	return p, nil
}

// admit connects a client of the door with the port that it names.
func (p *ports) admit(client net.Conn) (net.Conn, error) {
	var port uint16
	_ = client.SetReadDeadline(time.Now().Add(relayTimeout))
	if err := binary.Read(client, binary.BigEndian, &port); err != nil {
		return nil, err
	}
	_ = client.SetReadDeadline(time.Time{})
	if !p.mayReach(addrOf(client.RemoteAddr()), port) {
		return nil, errors.New("that port is not this container's own")
	}
	return dialAny(append(slices.Clone(loopbacks), addrOf(client.LocalAddr())), port)
}

// mayReach lets only the keeper use init's relays. A service could otherwise borrow the sandbox's host_ports, or lead
// a connection round in a circle. The router sees to it that no container sends from the keeper's address.
func (p *ports) mayReach(client netip.Addr, port uint16) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, isRelayed := p.relays[netip.AddrPortFrom(loopbacks[0], port)]
	isOwn := !isRelayed && !isHostPort(p.given, port)
	return port != keeperinit.DoorPort && (isOwn || client == p.given.Hub)
}

// set returns when the relays listen.
func (p *ports) set(given keeperinit.Ports) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.given.Members) == 0 && len(given.Members) > 0 {
		go p.watch()
	}
	p.given = given
	p.adjust()
}

// watch has to poll: nothing tells of a socket that starts to listen.
func (p *ports) watch() {
	for start := time.Now(); ; {
		time.Sleep(min(max(time.Since(start)/20, shortestLook), longestLook))
		p.look()
	}
}

// look reports a change in the ports of this container's programs, if there are others to hear of it.
func (p *ports) look() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.given.Members) == 0 {
		return
	}
	var own []uint16
	for _, at := range listeners() {
		if _, isRelay := p.relays[at]; !isRelay && at.Port() != keeperinit.DoorPort {
			own = append(own, at.Port())
		}
	}
	slices.Sort(own)
	own = slices.Compact(own)
	own = own[:min(len(own), keeperinit.MaxListening)]
	if !slices.Equal(own, p.own) {
		p.own = own
		p.adjust()
		p.report(keeperinit.Listening{Ports: own})
	}
}

// adjust runs under p.mu. Connections through a relay that it closes run on.
func (p *ports) adjust() {
	wanted := relaysFor(p.given, p.own)
	for at, open := range p.relays {
		if wanted[at] != open.to {
			_ = open.Close()
			delete(p.relays, at)
		}
	}
	for at, to := range wanted {
		if _, isOpen := p.relays[at]; isOpen {
			continue
		}
		if listener, err := listen(at); err == nil { // else a program has the port, or there is no IPv6
			p.relays[at] = relay{listener, to}
			go carry(listener, func(net.Conn) (net.Conn, error) { return to.dial() })
		}
	}
}

func (s *supervisor) reportPorts(listening keeperinit.Listening) {
	_ = s.keeper.Send(keeperinit.Report{Listening: &listening}) // a lost keeper ends Main
}
