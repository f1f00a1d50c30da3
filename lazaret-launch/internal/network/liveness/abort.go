package liveness

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"lazaret/lazaret-launch/internal/network/veth"
	"lazaret/policy/egress"
)

// Abort runs in the router's namespace, and ends each TCP connection of a peer that went through a link that has died.
// Only the peer knows which reset it would take. So it is sent a SYN, which it answers with an ACK (RFC 5961), and
// that is reset like any packet that cannot leave.
func Abort() error {
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	// Closing it waits for a grace period of the kernel's.
	defer func() { go unix.Close(socket) }()
	var errs []error
	kinds := map[netlink.InetFamily]uint16{unix.AF_INET: unix.ETH_P_IP, unix.AF_INET6: unix.ETH_P_IPV6}
	for family, kind := range kinds {
		flows, err := netlink.ConntrackTableList(netlink.ConntrackTable, family)
		errs = append(errs, err)
		for _, flow := range flows {
			client, _ := netip.AddrFromSlice(flow.Forward.SrcIP)
			server, _ := netip.AddrFromSlice(flow.Forward.DstIP)
			peer, isPeer := egress.PeerAt(client)
			if !isPeer || flow.Forward.Protocol != unix.IPPROTO_TCP || egress.Reserved(server) {
				continue
			}
			to := &unix.SockaddrLinklayer{Protocol: kind<<8 | kind>>8, Ifindex: veth.Index(peer), Halen: 6}
			copy(to.Addr[:], veth.MAC)
			from := netip.AddrPortFrom(server, flow.Forward.DstPort)
			packet := syn(from, netip.AddrPortFrom(client, flow.Forward.SrcPort))
			errs = append(errs, unix.Sendto(socket, packet, 0, to))
		}
	}
	return errors.Join(errs...)
}

// syn returns an IP packet.
func syn(from, to netip.AddrPort) []byte {
	const size, hops, flagSYN = 20, 64, 2
	order, addrs := binary.BigEndian, append(from.Addr().AsSlice(), to.Addr().AsSlice()...)
	tcp := order.AppendUint16(order.AppendUint16(nil, from.Port()), to.Port())
	tcp = append(tcp, 0, 0, 0, 0, 0, 0, 0, 0, size<<2, flagSYN, 0, 0, 0, 0, 0, 0)
	order.PutUint16(tcp[16:], checksum(slices.Concat(addrs, []byte{0, unix.IPPROTO_TCP, 0, size}, tcp)))
	if to.Addr().Is6() {
		return slices.Concat([]byte{0x60, 0, 0, 0, 0, size, unix.IPPROTO_TCP, hops}, addrs, tcp)
	}
	ip := append([]byte{0x45, 0, 0, 2 * size, 0, 0, 0, 0, hops, unix.IPPROTO_TCP, 0, 0}, addrs...)
	order.PutUint16(ip[10:], checksum(ip))
	return append(ip, tcp...)
}

func checksum(data []byte) uint16 {
	var sum uint32
	for word := range slices.Chunk(data, 2) {
		sum += uint32(binary.BigEndian.Uint16(word))
		sum = sum&0xffff + sum>>16
	}
	return ^uint16(sum)
}
