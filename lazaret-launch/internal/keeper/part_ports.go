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
	stage   *stage.Stage
	listing *listing

	mu   sync.Mutex
	open map[plan.Port]published // nil once the sandbox has ended
}

// published is a forwarded port.
type published struct {
	*forward.Port
	until time.Time // zero: it lasts as long as the sandbox
}

func (p *portsPart) dial(port uint16) (net.Conn, error) { return network.DialInside(p.stage, port) }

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
	case known && port.until.IsZero():
		return nil
	case !known:
		if port.Port, err = forward.Open(request.Port, p.dial); err != nil {
			return err
		}
	}
	port.until = time.Time{}
	if request.For > 0 {
		port.until = time.Now().Add(request.For)
		time.AfterFunc(request.For, func() { p.expire(request.Port) })
	}
	p.open[request.Port] = port
	return p.list()
}

// expire spares a port that has been published again for longer.
func (p *portsPart) expire(port plan.Port) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if open := p.open[port]; !open.until.IsZero() && time.Until(open.until) <= 0 {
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
