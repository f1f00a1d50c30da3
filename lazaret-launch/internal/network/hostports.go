package network

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"lazaret/internal/proto/keeperinit"
	"lazaret/internal/state/event"
	"lazaret/lazaret-launch/internal/network/forward"
	"lazaret/lazaret-launch/internal/runtime/stage"
	"lazaret/policy/egress"
)

// openHostPorts serves host_ports. The keeper carries these connections itself, each to the one port that the user
// named, so still no address inside maps to the host.
func (s *Sidecar) openHostPorts() error {
	for _, port := range s.Egress.HostPorts {
		subject := fmt.Sprintf("port %d of the host", port.Host)
		admits := func(client net.Conn) bool {
			// The router's rules take this address from the sandbox's veth alone.
			if from, _ := netip.ParseAddrPort(client.RemoteAddr().String()); from.Addr() == egress.Peer4(0) {
				return true
			}
			const reason = "only the sandbox itself may connect, and no service"
			s.refusals.count(explanation{action: event.Refused, subject: subject, reason: reason})
			return false
		}
		open, err := forward.OpenHost(port, s.place.InNetNS, admits, func() {
			s.refusals.count(explanation{action: event.Failed, subject: subject, reason: "nothing listens there"})
		})
		if err != nil {
			return err
		}
		s.hostPorts = append(s.hostPorts, open)
	}
	return nil
}

func (s *Sidecar) closeHostPorts() {
	for _, port := range s.hostPorts {
		port.Close()
	}
}

// DialInside connects to a port of the sandbox's loopback, through its init.
func DialInside(s *stage.Stage, port uint16) (door net.Conn, err error) {
	address := netip.AddrPortFrom(egress.Peer4(0), keeperinit.DoorPort)
	err = s.InNetNS(func() error {
		door, err = net.DialTimeout("tcp4", address.String(), forward.DialTimeout)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := binary.Write(door, binary.BigEndian, port); err != nil {
		return nil, errors.Join(err, door.Close())
	}
	return door, nil
}
