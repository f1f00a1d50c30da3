package proxy

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"lazaret/internal/proto/routerkeeper"
	"lazaret/policy/egress"
)

// Dialer opens connections to names that have been allowed. Every error of its methods is a RefusedError.
type Dialer struct {
	// Reaches applies the address rules.
	Reaches func(netip.AddrPort) bool
	Lookup  func(ctx context.Context, name string) ([]netip.Addr, error)
	Proxies Proxies
	// Tunnel opens a stream to one of the host's proxies.
	Tunnel func(routerkeeper.Tunnel) (net.Conn, error)
	// Roots verifies a proxy that speaks TLS.
	Roots func() *x509.CertPool
}

// Dial resolves name anew, and connects to an address that the rules allow.
func (d *Dialer) Dial(ctx context.Context, name string, port uint16) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	via, tunnel := d.Proxies.tunnelFor(name, port)
	if via == nil {
		return d.dialDirect(ctx, name, port)
	}
	if err := d.checkProxied(ctx, name, port); err != nil {
		return nil, err
	}
	conn, err := d.dialThrough(ctx, via, tunnel, name, port)
	if err != nil && port != egress.PortHTTPS {
		// Most proxies tunnel only to 443, and the host's own programs reach other ports without them.
		if direct, directErr := d.dialDirect(ctx, name, port); directErr == nil {
			return direct, nil
		}
	}
	return conn, failure(err)
}

func (d *Dialer) dialDirect(ctx context.Context, name string, port uint16) (net.Conn, error) {
	addrs, err := d.Lookup(ctx, name)
	if err != nil {
		return nil, failure(err)
	}
	allowed := slices.DeleteFunc(slices.Clone(addrs), d.denies(port))
	if len(allowed) == 0 {
		return nil, &RefusedError{Reason: routerkeeper.Address, Addr: addrs[0]}
	}
	conn, err := race(ctx, allowed, port)
	return conn, failure(err)
}

// checkProxied applies the address rules as far as it can. The proxy picks the address, so all must be allowed;
// and behind many a proxy, outside names do not resolve at all.
func (d *Dialer) checkProxied(ctx context.Context, name string, port uint16) error {
	ctx, cancel := context.WithTimeout(ctx, proxiedLookup)
	defer cancel()
	addrs, err := d.Lookup(ctx, name)
	if errors.Is(err, routerkeeper.ErrBusy) {
		return failure(err)
	}
	if i := slices.IndexFunc(addrs, d.denies(port)); i >= 0 {
		return &RefusedError{Reason: routerkeeper.Address, Addr: addrs[i]}
	}
	return nil
}

func (d *Dialer) denies(port uint16) func(netip.Addr) bool {
	return func(addr netip.Addr) bool { return !d.Reaches(netip.AddrPortFrom(addr, port)) }
}

// failure leaves out the local addresses, which mean nothing to the user and would make each report differ.
func failure(err error) error {
	if err == nil {
		return nil
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		err = call.Err
	}
	return Refuse(routerkeeper.Failure, err.Error())
}

// race starts each address when the one before has failed or had its head start, and keeps the first to connect.
func race(ctx context.Context, addrs []netip.Addr, port uint16) (net.Conn, error) {
	if len(addrs) == 1 {
		return dialAddr(ctx, addrs[0], port)
	}
	type result struct {
		conn net.Conn
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results, over := make(chan result), make(chan struct{})
	defer close(over)
	var firstErr error
	for running := 0; running > 0 || len(addrs) > 0; {
		var next <-chan time.Time
		if len(addrs) > 0 {
			go func(addr netip.Addr) {
				conn, err := dialAddr(ctx, addr, port)
				select {
				case results <- result{conn, err}:
				case <-over:
					if err == nil {
						_ = conn.Close()
					}
				}
			}(addrs[0])
			addrs, running, next = addrs[1:], running+1, time.After(stagger)
		}
		select {
		case <-next:
		case r := <-results:
			if r.err == nil {
				return r.conn, nil
			}
			running--
			firstErr = cmp.Or(firstErr, r.err)
		}
	}
	return nil, firstErr
}

// dialAddr names the family, or package net would probe for it with calls that the seccomp filter forbids.
func dialAddr(ctx context.Context, addr netip.Addr, port uint16) (net.Conn, error) {
	network := "tcp6"
	if addr.Is4() {
		network = "tcp4"
	}
	dialer := net.Dialer{KeepAlive: -1} // the peer is the link, not the server
	return dialer.DialContext(ctx, network, netip.AddrPortFrom(addr, port).String())
}
