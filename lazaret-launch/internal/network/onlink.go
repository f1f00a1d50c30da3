package network

import (
	"errors"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
)

// A route without a gateway that is wider than these is a way to the internet, as some VPNs and hosters have.
const widestLAN4, widestLAN6 = 16, 48

// onLinkNetworks lists the networks of the host's neighbours. It goes by routes, since an address from DHCPv6 is a
// /128 that says nothing of its network.
func onLinkNetworks() ([]netip.Prefix, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	hasNeighbours := map[int]bool{}
	for _, link := range interfaces {
		hasNeighbours[link.Index] = link.Flags&net.FlagBroadcast != 0
	}
	var networks []netip.Prefix
	err = netlink.RouteListFilteredIter(netlink.FAMILY_ALL, &netlink.Route{}, 0, func(route netlink.Route) bool {
		network, err := netip.ParsePrefix(route.Dst.String())
		widest := widestLAN6
		if network.Addr().Is4() {
			widest = widestLAN4
		}
		isDirect := route.Gw == nil && route.Via == nil && hasNeighbours[route.LinkIndex]
		if err == nil && isDirect && network.Bits() >= widest {
			networks = append(networks, network.Masked())
		}
		return true
	})
	if errors.Is(err, netlink.ErrDumpInterrupted) { // a route came or went meanwhile
		return onLinkNetworks()
	}
	return networks, err
}
