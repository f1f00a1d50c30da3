package network

import (
	"fmt"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"

	"lazaret/internal/state/event"
	"lazaret/lazaret-launch/internal/network/forward"
)

// openHostPorts serves host_ports. The keeper carries these connections itself, each to the one port that the user
// named, so still no address inside maps to the host.
func (s *Sidecar) openHostPorts() error {
	if len(s.Egress.HostPorts) == 0 {
		return nil
	}
	// The router would raise it too, but ::1 cannot be bound before then.
	if err := s.place.InNetNS(raiseLoopback); err != nil {
		return fmt.Errorf("cannot raise the sandbox's loopback: %w", err)
	}
	for _, port := range s.Egress.HostPorts {
		subject := fmt.Sprintf("port %d of the host", port.Host)
		admits := func(client net.Conn) bool {
			if s.FromSandbox == nil || s.FromSandbox(endOf(client.RemoteAddr()), endOf(client.LocalAddr())) {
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

func endOf(address net.Addr) netip.AddrPort {
	end, _ := netip.ParseAddrPort(address.String()) // the zero value is nobody's
	return end
}

func (s *Sidecar) closeHostPorts() {
	for _, port := range s.hostPorts {
		port.Close()
	}
}

func raiseLoopback() error {
	return interfaceRequest("lo", unix.SIOCSIFFLAGS, func(request *unix.Ifreq) { request.SetUint16(unix.IFF_UP) })
}

// interfaceRequest makes one ioctl on an interface of the calling thread's network namespace.
func interfaceRequest(name string, operation uint, fill func(*unix.Ifreq)) error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	request, err := unix.NewIfreq(name)
	if err != nil {
		return err
	}
	fill(request)
	return unix.IoctlIfreq(socket, operation, request)
}
