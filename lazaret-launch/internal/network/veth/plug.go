package veth

import (
	"errors"
	"fmt"
	"io/fs"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/runtime/stage"
)

// Plug returns the path on s of a network namespace whose veth leads to the router's, and has this peer's addresses.
// runsc takes those away, so call it again for each gVisor. Calls for one peer must not overlap.
func Plug(s *stage.Stage, peer int) (string, error) {
	name, ipv6 := fmt.Sprint("peer", peer), HostHasIPv6()
	netns, err := s.Root().Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		if netns, err = s.NewNetNS(name, keepSilent); err == nil {
			err = s.InNetNS(func() error { return create(peer, netns, ipv6) })
		}
	}
	if err == nil {
		defer netns.Close()
		err = stage.Within(netns, func() error { return Address(peer, ipv6) })
	}
	if err != nil {
		return "", fail.Hint(fmt.Errorf("cannot make a veth: %w", err), "run: sudo modprobe veth")
	}
	return s.Path(name), nil
}

// keepSilent is for the kernel's own stack in a peer's namespace, which sees gVisor's packets too.
func keepSilent() error {
	_ = stage.Sysctl("ipv6/conf/default/addr_gen_mode", "1") // the kernel may have no IPv6
	_ = stage.Sysctl("ipv6/conf/all/forwarding", "0")
	return nil
}
