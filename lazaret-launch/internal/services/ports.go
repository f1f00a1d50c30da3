package services

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"lazaret/internal/proto/keeperinit"
	"lazaret/lazaret-launch/internal/console"
	"lazaret/policy/egress"
)

// sharePorts tells each init on which ports the others listen, so that all of them answer on its loopback.
func (g *Group) sharePorts() {
	g.sharing.Lock()
	defer g.sharing.Unlock()
	ports := keeperinit.Ports{Hub: egress.Hub4, Host: g.HostPorts}
	ports.Members = []keeperinit.Member{{Addr: egress.Peer4(0), Listening: g.sandbox.Listening()}}
	for _, s := range g.services {
		member := keeperinit.Member{Addr: egress.Peer4(s.peer), Listening: s.container.Init.Listening(), Ports: s.Ports}
		if s.Offline {
			member.Listening, member.Ports = nil, nil
		}
		ports.Members = append(ports.Members, member)
	}
	g.sandbox.SetPorts(ports)
	for _, s := range g.services {
		ports.Self, ports.Reserved = s.peer, s.namedPorts()
		if s.Offline { // as the only member, it still reports when it listens
			s.container.Init.SetPorts(keeperinit.Ports{Members: make([]keeperinit.Member, 1)})
		} else {
			s.container.Init.SetPorts(ports)
		}
	}
}

// followPorts shares what one init reports, until the group stops.
func (g *Group) followPorts(init *console.Init) {
	for {
		select {
		case <-g.running.Done():
			return
		case <-init.PortsChanged:
			g.sharePorts()
			time.Sleep(shortestPause) // so that one init cannot flood the others
		}
	}
}

// namedPorts lists the TCP ports that the compose file or the image says the service listens on.
func (s Spec) namedPorts() []uint16 {
	ports := slices.Clone(s.Exposed)
	for _, port := range s.Ports {
		ports = append(ports, port.Inner)
	}
	for _, exposed := range s.From.Service.Ports {
		if port, err := strconv.ParseUint(strings.TrimSuffix(exposed, "/tcp"), 10, 16); err == nil {
			ports = append(ports, uint16(port))
		}
	}
	return ports
}
