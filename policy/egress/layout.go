package egress

import (
	"net/netip"
	"slices"
)

// The addresses inside a sandbox's network. The IPv4 ones come from blocks that are set aside for tests,
// so that they hide no real network.
var (
	// Internal holds the IPv4 addresses below, but for Synthetic. It is part of the block for benchmarks.
	Internal = netip.MustParsePrefix("198.19.0.0/16")
	// Synthetic holds the addresses that stand for names. Programs that guard against request forgery, such as the
	// page fetch of Gemini and Copilot, refuse every special-purpose range that IANA lists. So these come from the
	// test block of the amateur radio network, which looks public and is not routed.
	Synthetic = netip.MustParsePrefix("44.128.192.0/18")
	// Resolver is where the router answers DNS.
	Resolver = netip.MustParseAddr("198.19.64.53")

	// Guest4 and Gateway4 are the two ends of the link. slirp4netns fixes their last bytes.
	Guest4   = netip.MustParsePrefix("198.19.65.100/24")
	Gateway4 = netip.MustParseAddr("198.19.65.2")
	// Guest6 and Gateway6 are the same for IPv6, where slirp4netns fixes the network too.
	Guest6   = netip.MustParsePrefix("fd00::100/64")
	Gateway6 = netip.MustParseAddr("fd00::2")

	// Hub4 and Hub6 are the router's end of the veth of every peer.
	Hub4 = netip.MustParseAddr("198.19.66.1")
	Hub6 = netip.MustParseAddr("fd00::1:1")
)

// Peers is how many veths a router can have. The sandbox is peer 0, and its services follow.
const Peers = 17

// Peer4 returns the IPv4 address of a peer.
func Peer4(peer int) netip.Addr { return after(Hub4, peer) }

// Peer6 returns its IPv6 address.
func Peer6(peer int) netip.Addr { return after(Hub6, peer) }

// PeerAt returns the peer that has addr.
func PeerAt(addr netip.Addr) (peer int, found bool) {
	for peer := range Peers {
		if addr == Peer4(peer) || addr == Peer6(peer) {
			return peer, true
		}
	}
	return 0, false
}

func after(hub netip.Addr, peer int) netip.Addr {
	for range peer + 1 {
		hub = hub.Next()
	}
	return hub
}

// reserved never crosses the link, whatever the configuration says: on the far side each would mean the host itself.
var reserved = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("127.0.0.0/8"),
	netip.MustParsePrefix("255.255.255.255/32"),
	Internal,
	Synthetic,
	netip.MustParsePrefix("::/96"),
	netip.MustParsePrefix("::ffff:0:0/96"),
	netip.MustParsePrefix("fe80::/10"),
	netip.MustParsePrefix("ff02::/16"),
	Guest6.Masked(),
}

// Reserved reports whether addr is one that no configuration can allow.
func Reserved(addr netip.Addr) bool { return isReserved(single(addr.Unmap())) }

func isReserved(prefix netip.Prefix) bool {
	return slices.ContainsFunc(reserved, func(r netip.Prefix) bool {
		return r.Bits() <= prefix.Bits() && r.Contains(prefix.Addr())
	})
}
