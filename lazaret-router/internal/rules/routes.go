package rules

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"lazaret/internal/proto/routerkeeper"
	"lazaret/policy/egress"
)

const loopbackIndex = 1 // in every network namespace

func installRoutes(c Config) error {
	handle, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer handle.Close()
	if err := handle.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: loopbackIndex}}); err != nil {
		return fmt.Errorf("lo: %w", err)
	}
	linkIndex := 0
	if c.HasLink {
		if linkIndex, err = raiseLink(handle, c); err != nil {
			return fmt.Errorf("%s: %w", routerkeeper.Interface, err)
		}
	}
	for _, route := range routes(c, linkIndex) {
		if err := handle.RouteReplace(route); err != nil {
			return fmt.Errorf("%s: %w", route.Dst, err)
		}
	}
	return nil
}

func routes(c Config, linkIndex int) (list []*netlink.Route) {
	// No match denies. These yield to an entry for everything, and count again when that goes with a dead link.
	const lastResort = 1 << 16
	for _, unspecified := range []netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()} {
		if unspecified.Is4() || c.IPv6 {
			fallback := route(egress.Entry{Prefix: netip.PrefixFrom(unspecified, 0)}, linkIndex)
			fallback.Priority = lastResort
			list = append(list, fallback)
		}
	}
	entries := c.Policy.ByName.Entries()
	for _, port := range c.Policy.Ports { // a route knows no ports, so the table alone closes the others
		entries = append(entries, egress.Entry{Prefix: only(port.Addr()), Allow: true})
	}
	for _, entry := range entries {
		if routable(entry.Prefix, c.IPv6) {
			list = append(list, route(entry, linkIndex))
		}
	}
	return list
}

func raiseLink(handle *netlink.Handle, c Config) (index int, err error) {
	link, err := handle.LinkByName(routerkeeper.Interface)
	if err == nil {
		err = handle.LinkSetMTU(link, routerkeeper.MTU)
	}
	if err == nil {
		err = handle.LinkSetUp(link)
	}
	if err == nil {
		err = handle.AddrReplace(link, &netlink.Addr{IPNet: ipNet(egress.Guest4)})
	}
	if err == nil && c.IPv6 {
		// Duplicate address detection would keep the address unusable for a second.
		err = handle.AddrReplace(link, &netlink.Addr{IPNet: ipNet(egress.Guest6), Flags: unix.IFA_F_NODAD})
	}
	if err != nil {
		return 0, err
	}
	return link.Attrs().Index, nil
}

// routable leaves out the ranges that the kernel routes by itself; the table alone covers those.
func routable(prefix netip.Prefix, ipv6 bool) bool {
	addr := prefix.Addr()
	if addr.Is6() && (!ipv6 || addr.Is4In6() || addr.IsLinkLocalUnicast() || prefix == egress.Guest6.Masked()) {
		return false
	}
	return !addr.IsMulticast() && !addr.IsLoopback()
}

// route makes a denied range local, not a blackhole: a packet without a route never meets the table, and so would be
// neither reported nor redirected.
func route(entry egress.Entry, linkIndex int) *netlink.Route {
	gateway := egress.Gateway4
	if entry.Prefix.Addr().Is6() {
		gateway = egress.Gateway6
	}
	if entry.Allow {
		return &netlink.Route{Dst: ipNet(entry.Prefix), LinkIndex: linkIndex, Gw: gateway.AsSlice()}
	}
	return &netlink.Route{
		Dst: ipNet(entry.Prefix), LinkIndex: loopbackIndex,
		Type: unix.RTN_LOCAL, Scope: netlink.SCOPE_HOST, Table: unix.RT_TABLE_MAIN,
	}
}

func ipNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}

func only(addr netip.Addr) netip.Prefix { return netip.PrefixFrom(addr, addr.BitLen()) }
