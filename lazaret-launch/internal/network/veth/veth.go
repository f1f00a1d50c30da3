// Package veth joins the network namespace of one gVisor, a peer, to the router's.
//
// Each peer has a veth to itself, so no peer sees another's frames. Both ends have one fixed MAC address and no ARP,
// so there is no neighbour to discover or to poison.
package veth

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"lazaret/internal/proto/routerkeeper"
	"lazaret/policy/egress"
)

// MAC is the address of either end.
var MAC = net.HardwareAddr{2, 0, 0, 0, 0, 1}

// HostHasIPv6 says whether peers get it too. Make the first call in the host's network namespace.
var HostHasIPv6 = sync.OnceValue(func() bool {
	networks, _ := net.InterfaceAddrs() // the network's own set-up reports a failure
	return slices.ContainsFunc(networks, func(network net.Addr) bool {
		prefix, _ := netip.ParsePrefix(network.String())
		return prefix.Addr().Is6() && prefix.Addr().IsGlobalUnicast()
	})
})

// Index is that of the router's end. Were it the same as the peer's, the kernel could take a second to raise the link.
func Index(peer int) int { return 1000 + peer }

// ends holds the hub's address, and then the peer's.
func ends(peer int, ipv6 bool) [][2]netip.Addr {
	if ipv6 {
		return [][2]netip.Addr{{egress.Hub4, egress.Peer4(peer)}, {egress.Hub6, egress.Peer6(peer)}}
	}
	return [][2]netip.Addr{{egress.Hub4, egress.Peer4(peer)}}
}

// create runs in the router's namespace, and puts the other end in netns.
func create(peer int, netns *os.File, ipv6 bool) error {
	attributes := netlink.NewLinkAttrs()
	attributes.Name, attributes.Index = routerkeeper.PeerInterface(peer), Index(peer)
	attributes.MTU, attributes.HardwareAddr = routerkeeper.MTU, MAC
	link := netlink.NewVeth(attributes)
	link.PeerName, link.PeerHardwareAddr, link.PeerNamespace = "eth0", MAC, netlink.NsFd(netns.Fd())
	if err := netlink.LinkAdd(link); err != nil {
		return err
	}
	errs := []error{netlink.LinkSetARPOff(link), netlink.LinkSetUp(link)}
	for _, end := range ends(peer, ipv6) {
		route := &netlink.Route{LinkIndex: Index(peer), Dst: netlink.NewIPNet(end[1].AsSlice())}
		errs = append(errs, addAddress(link, end[0]), netlink.RouteAdd(route))
	}
	return errors.Join(errs...)
}

// Address runs in the peer's namespace, and sets up all that runsc copies into gVisor's own stack.
func Address(peer int, ipv6 bool) error {
	link, err := netlink.LinkByName("eth0")
	if err != nil {
		return err
	}
	index := link.Attrs().Index
	errs := []error{raiseLoopback(), netlink.LinkSetARPOff(link), netlink.LinkSetUp(link)}
	for _, end := range ends(peer, ipv6) {
		hub := end[0].AsSlice()
		errs = append(errs,
			addAddress(link, end[1]),
			netlink.NeighSet(&netlink.Neigh{LinkIndex: index, IP: hub, HardwareAddr: MAC, State: netlink.NUD_PERMANENT}),
			netlink.RouteReplace(&netlink.Route{LinkIndex: index, Gw: hub, Flags: unix.RTNH_F_ONLINK}))
	}
	return errors.Join(errs...)
}

func raiseLoopback() error {
	return netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}})
}

func addAddress(link netlink.Link, addr netip.Addr) error {
	return netlink.AddrReplace(link, &netlink.Addr{IPNet: netlink.NewIPNet(addr.AsSlice()), Flags: unix.IFA_F_NODAD})
}
