package network

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/proto/routerkeeper"
	"lazaret/internal/version"
	"lazaret/lazaret-launch/internal/network/trust"
	"lazaret/lazaret-launch/internal/network/veth"
	"lazaret/policy/egress"
)

// describe works out the router's set-up from the plan and the host, and gives the sandbox its share of it.
func (s *Sidecar) describe() error {
	e := s.Egress
	s.setup = routerkeeper.Setup{Version: version.Version, Egress: egress.Config{Mode: e.Mode}, IPv6: veth.HostHasIPv6()}
	resolvConf := "nameserver " + egress.Resolver.String() + "\n"
	if e.Mode != egress.None {
		host, err := hostAddresses()
		if err != nil {
			return fmt.Errorf("cannot list the host's addresses: %w", err)
		}
		s.setup.Egress = egress.Config{
			Mode: e.Mode, DefaultAllow: e.DefaultAllow, DefaultDeny: e.DefaultDeny, Allow: e.Allow,
			Domains: slices.Concat(e.Domains, e.Remembered), Host: host, AllowPorts: e.AllowPorts,
		}
		if s.setup.Egress.OnLink, err = onLinkNetworks(); err != nil {
			return fmt.Errorf("cannot list the host's networks: %w", err)
		}
		s.setup.Search = readResolvConf().search
		hosts, _ := os.ReadFile("/etc/hosts") // no file, no entries
		s.setup.Hosts = parseHosts(string(hosts))
		if s.setup.Proxy, err = hostProxy(os.Getenv); err != nil {
			return err
		}
		if err := s.describeSecrets(); err != nil {
			return err
		}
		if err := s.describeTrust(); err != nil {
			return err
		}
	}
	// Elsewhere each refused name would be refused again under every search domain, so the router does the searching.
	if e.Mode == egress.Default && len(s.setup.Search) > 0 {
		resolvConf += "search " + strings.Join(s.setup.Search, " ") + "\n"
	}
	add := s.place.AddFile
	if s.EditsResolvConf {
		add = s.place.AddEditableFile
	}
	return add("/etc/resolv.conf", []byte(resolvConf+"options edns0\n"))
}

// describeTrust gives the host's trust store to the sandbox, and to the router if that verifies any server.
func (s *Sidecar) describeTrust() error {
	policy, err := egress.New(s.setup.Egress)
	if err != nil {
		return err
	}
	decrypts := len(s.setup.Secrets) > 0 || len(policy.Downloads) > 0
	proxy := s.setup.Proxy
	verifies := decrypts || strings.HasPrefix(proxy.HTTPS, "https:") || strings.HasPrefix(proxy.HTTP, "https:")
	if s.roots, err = trust.HostRoots(os.Getenv); err != nil && verifies {
		return err
	} else if err != nil {
		return nil // the image's own store will have to do
	}
	if verifies {
		s.setup.Roots = s.roots
	}
	trust.SetVariables(s.Setenv, decrypts)
	return nil
}

func (s *Sidecar) shareTrust(ca []byte) error {
	if len(s.roots) == 0 {
		return nil
	}
	for name, data := range trust.Files(s.roots, ca) {
		if err := s.place.Share(name, data); err != nil {
			return err
		}
	}
	return nil
}

func hostAddresses() ([]netip.Addr, error) {
	networks, err := net.InterfaceAddrs()
	var addrs []netip.Addr
	for _, network := range networks {
		if prefix, err := netip.ParsePrefix(network.String()); err == nil {
			addrs = append(addrs, prefix.Addr())
		}
	}
	return addrs, err
}

// parseHosts leaves out the entries for the host's loopback, and with them most lists of blocked names.
func parseHosts(text string) []routerkeeper.Host {
	var hosts []routerkeeper.Host
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		addr, err := netip.ParseAddr(fields[0])
		if err != nil || addr.Zone() != "" || addr.IsMulticast() || egress.Reserved(addr) {
			continue
		}
		for _, field := range fields[1:] {
			if name, err := egress.ParseName(field); err == nil && len(hosts) < maxHosts {
				hosts = append(hosts, routerkeeper.Host{Name: name, Addr: addr.Unmap()})
			}
		}
	}
	return hosts
}

// hostProxy reads the variables as curl does, lower case first.
func hostProxy(getenv func(string) string) (p routerkeeper.Proxy, err error) {
	p.NoProxy = cmp.Or(getenv("no_proxy"), getenv("NO_PROXY"))
	if p.HTTPS, err = proxyURL(getenv, "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"); err == nil {
		p.HTTP, err = proxyURL(getenv, "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY")
	}
	return p, err
}

// proxyURL returns the first of the variables that is set, with a scheme and a port.
func proxyURL(getenv func(string) string, variables ...string) (string, error) {
	i := slices.IndexFunc(variables, func(name string) bool { return getenv(name) != "" })
	if i < 0 {
		return "", nil
	}
	text := getenv(variables[i])
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	ports := map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}
	u, err := url.Parse(text)
	if err == nil && u.Scheme == "socks" { // as GNOME writes it
		u.Scheme = "socks5"
	}
	if err != nil || u.Hostname() == "" || ports[u.Scheme] == "" {
		// The value may hold a password, so it is not quoted.
		return "", fail.New(variables[i]+" is not the URL of an http, https or socks5 proxy",
			"write it as http://proxy.example.com:3128, or unset it")
	}
	host := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), ports[u.Scheme]))
	return (&url.URL{Scheme: u.Scheme, User: u.User, Host: host}).String(), nil
}
