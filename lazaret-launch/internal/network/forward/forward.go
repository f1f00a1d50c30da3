// Package forward carries TCP connections from the host's loopback to a sandbox's, and the other way.
// Podman's own publishing does not reach a server that binds the inner 127.0.0.1.
package forward

import (
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/stream"
)

// maxConnections is per port. A sandbox that never answers can hold no more of the keeper's descriptors.
const maxConnections = 512

// DialTimeout bounds each attempt to connect.
const DialTimeout = 5 * time.Second

// Port is one forwarded port.
type Port struct {
	target     uint16
	dial       func(port uint16) (net.Conn, error)
	admits     func(client net.Conn) bool // may be nil
	unanswered func()                     // may be nil
	listeners  []net.Listener
	slots      chan struct{}
}

// Open publishes a port of the sandbox on the host. dial connects inside the sandbox.
func Open(port plan.Port, dial func(port uint16) (net.Conn, error)) (*Port, error) {
	p := &Port{target: port.Inner, dial: dial}
	if err := p.listen(loopbacks(port.Host)...); err != nil {
		return nil, explain(port, err)
	}
	return p, nil
}

// OpenHost makes a port of the host answer to the sandbox's init. inside runs a job in the router's network namespace.
// admits judges each client, and unanswered is told when nothing listens on the host.
func OpenHost(port plan.Port, inside func(job func() error) error, admits func(client net.Conn) bool, unanswered func(),
) (*Port, error) {
	p := &Port{target: port.Host, dial: DialHost, admits: admits, unanswered: unanswered}
	if err := inside(func() error { return p.listen(fmt.Sprint(":", port.Inner)) }); err != nil {
		return nil, fail.Hint(fmt.Errorf("cannot open port %d of the host inside the sandbox: %w", port.Host, err),
			fmt.Sprintf(`give it another port inside, as in host_ports = ["%d:%d"]`,
				port.Host, 10000+port.Inner%50000))
	}
	return p, nil
}

// DialHost connects to a port of the host's loopback.
func DialHost(port uint16) (conn net.Conn, err error) {
	for _, address := range loopbacks(port) {
		if conn, err = net.DialTimeout("tcp", address, DialTimeout); err == nil {
			break
		}
	}
	return conn, err
}

func (p *Port) listen(addresses ...string) error {
	p.slots = make(chan struct{}, maxConnections)
	for _, address := range addresses {
		listener, err := net.Listen("tcp", address)
		switch {
		case err == nil:
			p.listeners = append(p.listeners, listener)
			go stream.Serve(listener.Accept, p.carry)
		case len(p.listeners) == 0 || errors.Is(err, syscall.EADDRINUSE): // else there is no IPv6
			p.Close()
			return err
		}
	}
	return nil
}

// loopbacks returns both addresses, since "localhost" may mean either.
func loopbacks(port uint16) []string {
	return []string{fmt.Sprintf("127.0.0.1:%d", port), fmt.Sprintf("[::1]:%d", port)}
}

func explain(port plan.Port, err error) error {
	other := fmt.Sprintf("choose another host port, as in %d:%d", 10000+port.Host%50000, port.Inner)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fail.New(fmt.Sprintf("port %d is already in use on the host", port.Host),
			"stop what listens there, or "+other)
	case errors.Is(err, syscall.EACCES):
		return fail.New(fmt.Sprintf("only root may listen on port %d of the host", port.Host), other)
	}
	return fmt.Errorf("cannot publish port %d: %w", port.Host, err)
}

// Close stops listening. Open connections run on.
func (p *Port) Close() {
	for _, listener := range p.listeners {
		_ = listener.Close()
	}
}

func (p *Port) carry(client net.Conn) {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	default:
		_ = client.Close()
		return
	}
	if p.admits != nil && !p.admits(client) {
		stream.Reset(client)
		return
	}
	if server, err := p.dial(p.target); err == nil {
		stream.Join(client, server)
		return
	}
	if p.unanswered != nil {
		p.unanswered()
	}
	_ = client.Close()
}
