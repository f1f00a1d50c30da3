package veth

import (
	"fmt"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/runtime/stage"
)

// Make returns the path on s of a network namespace whose veth leads to the router's. It makes both at the first call.
// Calls for one peer must not overlap.
func Make(s *stage.Stage, peer int) (string, error) {
	if _, err := s.Root().Stat(nameOf(peer)); err == nil {
		return s.Path(nameOf(peer)), nil
	}
	ipv6 := HostHasIPv6()
	netns, err := s.NewNetNS(nameOf(peer), keepSilent)
	if err == nil {
		defer netns.Close()
		err = s.InNetNS(func() error { return create(peer, netns, ipv6) })
	}
	if err != nil {
		return "", fail.Hint(fmt.Errorf("cannot make a veth: %w", err), "run: sudo modprobe veth")
	}
	return s.Path(nameOf(peer)), nil
}

// Plug is Make, and gives the veth this peer's addresses. runsc takes those away, so call it again for each gVisor.
func Plug(s *stage.Stage, peer int) (string, error) {
	ipv6 := HostHasIPv6()
	return prepare(s, peer, func() error { return Address(peer, ipv6) })
}

// Unplugged is Make for a gVisor that gets only a loopback: runsc passes over a link that is down.
func Unplugged(s *stage.Stage, peer int) (string, error) { return prepare(s, peer, raiseLoopback) }

func prepare(s *stage.Stage, peer int, inNamespace func() error) (string, error) {
	path, err := Make(s, peer)
	if err != nil {
		return "", err
	}
	netns, err := s.Root().Open(nameOf(peer))
	if err != nil {
		return "", err
	}
	defer netns.Close()
	if err := stage.Within(netns, inNamespace); err != nil {
		return "", fmt.Errorf("cannot address a veth: %w", err)
	}
	return path, nil
}

func nameOf(peer int) string { return fmt.Sprint("peer", peer) }

// keepSilent is for the kernel's own stack in a peer's namespace, which sees gVisor's packets too.
func keepSilent() error {
	_ = stage.Sysctl("ipv6/conf/default/addr_gen_mode", "1") // the kernel may have no IPv6
	_ = stage.Sysctl("ipv6/conf/all/forwarding", "0")
	return nil
}
