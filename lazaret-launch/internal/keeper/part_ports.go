package keeper

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/console"
	"lazaret/lazaret-launch/internal/network"
	"lazaret/lazaret-launch/internal/network/forward"
	"lazaret/lazaret-launch/internal/runtime/stage"
)

// portsPart forwards ports of the host's loopback into the sandbox.
type portsPart struct {
	noSteps
	launch
	dial    func(port uint16) (net.Conn, error)
	listing *listing

	mu   sync.Mutex
	open map[plan.Port]published // nil once the sandbox has ended
}

// published is a forwarded port.
type published struct {
	*forward.Port
	expiry *time.Timer // nil: it lasts as long as the sandbox
}

func newPorts(l launch, s *stage.Stage, listing *listing) *portsPart {
	dial := func(port uint16) (net.Conn, error) { return network.DialInside(s, port) }
	return &portsPart{launch: l, dial: dial, listing: listing, open: map[plan.Port]published{}}
}

func (p *portsPart) prepare(context.Context) error {
	for _, port := range p.plan.Ports {
		if err := p.publish(clientkeeper.Publish{Port: port}); err != nil {
			return err
		}
	}
	if p.plan.Toolchain != nil {
		for _, port := range p.plan.Toolchain.Ports {
			// A port of the host's that answers inside would lead straight back. One that is taken is only left out.
			if !slices.ContainsFunc(slices.Concat(p.plan.Ports, p.plan.Egress.HostPorts), port.SharesInner) {
				_ = p.publish(clientkeeper.Publish{Port: port})
			}
		}
	}
	return nil
}

// publish may be repeated. A port that was published for good stays so.
func (p *portsPart) publish(request clientkeeper.Publish) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	port, known := p.open[request.Port]
	switch {
	case p.open == nil:
		return console.ErrStopping(p.name)
	case known && port.expiry == nil:
		return nil
	case known:
		port.expiry.Stop()
		port.expiry = nil
	default:
		if port.Port, err = forward.Open(request.Port, p.dial); err != nil {
			return err
		}
	}
	if request.For > 0 {
		port.expiry = time.AfterFunc(request.For, func() { p.unpublish(request.Port) })
	}
	p.open[request.Port] = port
	return p.list()
}

func (p *portsPart) unpublish(port plan.Port) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if open, ok := p.open[port]; ok {
		open.Close()
		delete(p.open, port)
		_ = p.list() // only the listing would be out of date
	}
}

// list runs under p.mu.
func (p *portsPart) list() error {
	ports := slices.AppendSeq([]plan.Port{}, maps.Keys(p.open))
	slices.SortFunc(ports, func(a, b plan.Port) int { return cmp.Compare(a.Host, b.Host) })
	return p.listing.update(func(m *manifest.Manifest) { m.Ports = ports })
}

// report frees the ports before the launcher returns, so that the user's next launch can have them.
func (p *portsPart) report() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, port := range p.open {
		port.Close()
	}
	p.open = nil
	return nil
}
