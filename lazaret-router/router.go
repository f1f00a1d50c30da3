package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"

	"lazaret/internal/bpf/routerbpf"
	"lazaret/internal/confine"
	"lazaret/internal/proto/routerkeeper"
	"lazaret/internal/version"
	"lazaret/lazaret-router/internal/ask"
	"lazaret/lazaret-router/internal/authority"
	"lazaret/lazaret-router/internal/dns"
	"lazaret/lazaret-router/internal/proxy"
	"lazaret/lazaret-router/internal/rules"
	"lazaret/lazaret-router/internal/secrets"
	"lazaret/policy/egress"
)

// The keeper listens for host_ports beside these, so they lie above the ephemeral range and away from what servers
// take. The rules let only the peers in.
var (
	dnsAddress   = netip.MustParseAddrPort("0.0.0.0:64953")
	proxyAddress = netip.MustParseAddrPort("0.0.0.0:64954")
)

type router struct {
	keeper *keeper
	gate   *ask.Gate
	dns    *dns.Server
	proxy  *proxy.Server
	log    *rules.Log // may be nil
	ready  routerkeeper.Ready

	dnsDatagrams *net.UDPConn
	dnsStreams   *net.TCPListener
	connections  *net.TCPListener
}

// start does all that needs a privilege, and returns confined.
func start(k *keeper, setup *routerkeeper.Setup) (*router, error) {
	if err := version.Match("lazaret-launch", setup.Version); err != nil {
		return nil, err
	}
	policy, err := egress.New(setup.Egress)
	if err != nil {
		return nil, err
	}
	r, err := assemble(k, policy, setup)
	if err != nil {
		return nil, err
	}
	config := rules.Config{
		Policy: policy, IPv6: setup.IPv6, DNSPort: dnsAddress.Port(), ProxyPort: proxyAddress.Port(),
		HasLink: policy.Mode != egress.None, Installed: setup.Memory != nil,
	}
	// This keeps the rules out of a namespace that was not prepared for them, such as the host's.
	if uid := os.Geteuid(); uid != routerkeeper.UID {
		return nil, fmt.Errorf("the router runs as user %d, not %d", uid, routerkeeper.UID)
	}
	if r.log, err = rules.Install(config); err != nil {
		return nil, err
	}
	if err := r.listen(dnsAddress, proxyAddress); err != nil {
		return nil, fmt.Errorf("cannot listen: %w", err)
	}
	return r, confine.Self(confine.Policy{Filter: routerbpf.Router, Memory: hardMemory, Network: true})
}

// assemble connects the parts to each other. It needs no privilege.
func assemble(k *keeper, policy egress.Policy, setup *routerkeeper.Setup) (*router, error) {
	r := &router{keeper: k, gate: ask.New(policy)}
	r.gate.Granted = k.granted
	resolver := &dns.Resolver{
		Exchange: r.keeper.exchange, Search: setup.Search, IPv6: setup.IPv6, Hosts: map[string][]netip.Addr{},
	}
	for _, host := range setup.Hosts {
		resolver.Hosts[host.Name] = append(resolver.Hosts[host.Name], host.Addr)
	}
	pem := setup.Roots
	roots := sync.OnceValue(func() *x509.CertPool {
		pool := x509.NewCertPool()
		pool.AppendCertsFromPEM(pem)
		return pool
	})
	book := &dns.Book{Named: k.named}
	dialer := &proxy.Dialer{
		Reaches: policy.Reaches, Lookup: resolver.Lookup,
		Proxies: proxy.NewProxies(setup.Proxy), Tunnel: r.keeper.tunnel, Roots: roots,
	}
	r.proxy = &proxy.Server{
		Name: book.Name, Judge: r.gate.Connect, DownloadOnly: r.gate.DownloadOnly, RefuseUpload: policy.RefuseUpload,
		Dialer: dialer, Refused: r.keeper.report,
	}
	if err := r.prepareDecryption(policy, setup); err != nil {
		return nil, err
	}
	open := policy.Mode == egress.Default
	r.dns = &dns.Server{
		Judge: r.gate.Lookup, Open: open, Book: book, Resolver: resolver,
		// Where any name is allowed, the sandbox gets real addresses and the router stays out of the data's way.
		Bound: func(name string) bool {
			return !open || r.proxy.Decrypted.HasName(name) || dialer.Proxies.Cover(name)
		},
		Refused: func(name string) {
			r.keeper.report(routerkeeper.Refusal{Reason: routerkeeper.NotListed, Name: name})
		},
	}
	return r, r.recall(setup.Memory)
}

// prepareDecryption makes the CA, or takes over that of the last router, if any name needs one.
func (r *router) prepareDecryption(policy egress.Policy, setup *routerkeeper.Setup) error {
	var ca *authority.Authority
	r.proxy.Accept = func(conn net.Conn, name string, protocols ...string) (*tls.Conn, error) {
		return ca.Accept(conn, name, protocols...)
	}
	swapper, err := secrets.New(setup.Secrets, secrets.Upstream{
		Accept: r.proxy.Accept, Dial: r.proxy.Dialer.Dial, Roots: r.proxy.Dialer.Roots, Report: r.proxy.Report,
		Limited: r.gate.DownloadOnly, RefuseUpload: policy.RefuseUpload, Login: r.keeper.login,
	})
	if err != nil {
		return err
	}
	r.proxy.Decrypted, r.proxy.Decrypt = swapper.Domains(), swapper.Serve
	names := slices.Concat(swapper.Domains(), policy.Downloads)
	if len(names) == 0 {
		return nil
	}
	if setup.Memory != nil {
		ca, err = authority.Load(setup.Memory.CA, setup.Memory.CAKey)
		return err
	}
	if ca, err = authority.New(names); err != nil {
		return err
	}
	r.ready.CA = ca.Certificate()
	r.ready.CAKey, err = ca.Key()
	return err
}

// recall takes over the addresses that the last router gave out, and what the user allowed it.
func (r *router) recall(memory *routerkeeper.Memory) error {
	if memory == nil {
		return nil
	}
	for _, named := range memory.Named {
		r.dns.Book.Restore(named.Name, named.Addr)
	}
	granted, err := egress.ParseDomains(memory.Granted)
	for _, domain := range granted {
		r.gate.Allow(domain)
	}
	return err
}

func (r *router) listen(dnsAt, proxyAt netip.AddrPort) (err error) {
	if r.dnsStreams, err = listenTCP(dnsAt); err != nil {
		return err
	}
	if r.connections, err = listenTCP(proxyAt); err != nil {
		return err
	}
	r.dnsDatagrams, err = net.ListenUDP("udp4", net.UDPAddrFromAddrPort(dnsAt))
	return err
}

func listenTCP(address netip.AddrPort) (*net.TCPListener, error) {
	config := net.ListenConfig{KeepAlive: -1} // the peer is on this machine
	config.SetMultipathTCP(false)
	opened, err := config.Listen(context.Background(), "tcp4", address.String())
	listener, _ := opened.(*net.TCPListener)
	return listener, err
}

// run returns when the keeper closes its side, or a listener fails.
func (r *router) run() error {
	if err := r.keeper.channel.Send(routerkeeper.ToKeeper{Ready: &r.ready}); err != nil {
		return err
	}
	ended := make(chan error, 4)
	go func() { ended <- r.keeper.listen(r.gate) }()
	go func() { ended <- r.dns.ServeUDP(r.dnsDatagrams) }()
	go func() { ended <- r.dns.ServeTCP(r.dnsStreams) }()
	go func() { ended <- r.proxy.Serve(r.connections) }()
	if r.log != nil {
		go r.log.Watch(r.refusedPacket)
		defer r.log.Flush(r.refusedPacket) // so that the closing lines have the command's last attempt
	}
	if err := <-ended; !errors.Is(err, errKeeperGone) {
		return err
	}
	return nil
}

func (r *router) refusedPacket(p rules.Packet) {
	refusal := routerkeeper.Refusal{Reason: routerkeeper.Address, Addr: p.To.Addr(), Port: p.To.Port(), UDP: p.UDP}
	refusal.Name, _ = r.dns.Book.Name(p.To.Addr())
	r.keeper.report(refusal)
}
