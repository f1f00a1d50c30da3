package stage

import (
	"errors"
	"fmt"
	"io/fs"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/network/veth"
)

// Plug returns the path of a network namespace whose veth leads to the router's, and has the addresses of this peer.
// runsc takes those away, so call it again for each gVisor. Calls for one peer must not overlap.
func (s *Stage) Plug(peer int) (string, error) {
	name, ipv6 := fmt.Sprint(netnsName, peer), veth.HostHasIPv6()
	netns, err := s.root.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		netns, err = s.newNetNS(name, func() error {
			// This namespace's own stack is to stay silent.
			_ = sysctl("ipv6/conf/default/addr_gen_mode", "1")
			_ = sysctl("ipv6/conf/default/forwarding", "0")
			return nil
		})
		if err == nil {
			err = s.InNetNS(func() error { return veth.Make(peer, netns, ipv6) })
		}
	}
	if err == nil {
		defer netns.Close()
		err = Within(netns, func() error { return veth.Address(peer, ipv6) })
	}
	if err != nil {
		return "", fail.Hint(fmt.Errorf("cannot make a veth: %w", err), "run: sudo modprobe veth")
	}
	return s.Path(name), nil
}
