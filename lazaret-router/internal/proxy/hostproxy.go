package proxy

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
	socks "golang.org/x/net/proxy"

	"lazaret/internal/proto/routerkeeper"
	"lazaret/policy/egress"
)

// Proxies chooses among the host's proxies. The zero value has none.
type Proxies struct {
	choose func(*url.URL) (*url.URL, error)
}

// NewProxies follows the host's variables, NO_PROXY included.
func NewProxies(p routerkeeper.Proxy) Proxies {
	if p.HTTPS == "" && p.HTTP == "" {
		return Proxies{}
	}
	return Proxies{(&httpproxy.Config{HTTPSProxy: p.HTTPS, HTTPProxy: p.HTTP, NoProxy: p.NoProxy}).ProxyFunc()}
}

// Cover reports whether connections to name need a proxy.
func (p Proxies) Cover(name string) bool {
	return p.pick("https", name, egress.PortHTTPS) != nil || p.pick("http", name, egress.PortHTTP) != nil
}

// tunnelFor returns the proxy that carries a stream. The one for plain HTTP does so only if it is SOCKS.
func (p Proxies) tunnelFor(name string, port uint16) (*url.URL, routerkeeper.Tunnel) {
	if via := p.pick("http", name, port); port == egress.PortHTTP && via != nil && isSOCKS(via) {
		return via, routerkeeper.TunnelHTTP
	}
	return p.pick("https", name, port), routerkeeper.TunnelHTTPS
}

func (p Proxies) pick(scheme, name string, port uint16) *url.URL {
	if p.choose == nil {
		return nil
	}
	via, _ := p.choose(&url.URL{Scheme: scheme, Host: hostPort(name, port)}) // fails only under CGI
	return via
}

func hostPort(name string, port uint16) string {
	return net.JoinHostPort(name, strconv.Itoa(int(port)))
}

func isSOCKS(via *url.URL) bool { return strings.HasPrefix(via.Scheme, "socks5") }

// plainProxy returns the proxy that takes plain HTTP requests for name, if there is one.
func (d *Dialer) plainProxy(name string, port uint16) *url.URL {
	if via := d.Proxies.pick("http", name, port); via != nil && !isSOCKS(via) {
		return via
	}
	return nil
}

func (d *Dialer) dialPlainProxy(ctx context.Context, via *url.URL, name string, port uint16) (net.Conn, error) {
	if err := d.checkProxied(ctx, name, port); err != nil {
		return nil, err
	}
	conn, err := d.reach(routerkeeper.TunnelHTTP, via)
	return conn, failure(err)
}

func (d *Dialer) reach(which routerkeeper.Tunnel, via *url.URL) (net.Conn, error) {
	conn, err := d.Tunnel(which)
	if err == nil && via.Scheme == "https" {
		config := &tls.Config{ServerName: via.Hostname(), RootCAs: d.Roots(), MinVersion: tls.VersionTLS12}
		conn = tls.Client(conn, config)
	}
	return conn, err
}

// dialThrough asks the proxy for a stream by name, since proxies filter by name.
func (d *Dialer) dialThrough(ctx context.Context, via *url.URL, tunnel routerkeeper.Tunnel, name string, port uint16,
) (net.Conn, error) {
	conn, err := d.reach(tunnel, via)
	if err != nil {
		return nil, err
	}
	deadline, _ := ctx.Deadline()
	_ = conn.SetDeadline(deadline)
	if isSOCKS(via) {
		err = connectSOCKS(conn, via, hostPort(name, port))
	} else {
		err = connectHTTP(conn, via, hostPort(name, port))
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	_ = conn.SetDeadline(time.Time{})
	return conn, nil
}

func connectHTTP(conn net.Conn, via *url.URL, target string) error {
	request := &http.Request{
		Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{},
	}
	authorize(request.Header, via)
	if err := request.Write(conn); err != nil {
		return err
	}
	// A byte at a time, because the server's first bytes may follow the proxy's last.
	var head []byte
	for !bytes.HasSuffix(head, []byte("\n\r\n")) && !bytes.HasSuffix(head, []byte("\n\n")) {
		var b [1]byte
		if _, err := io.ReadFull(conn, b[:]); err != nil {
			return fmt.Errorf("the host's proxy did not answer: %w", err)
		}
		head = append(head, b[0])
		if len(head) > maxProxyReply {
			return errors.New("the answer of the host's proxy is too long")
		}
	}
	response, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(head)), request)
	if err != nil {
		return errors.New("the host's proxy does not speak HTTP")
	}
	_ = response.Body.Close()
	if response.StatusCode/100 != 2 {
		return errors.New("the host's proxy answered " + response.Status)
	}
	return nil
}

func authorize(header http.Header, via *url.URL) {
	if via.User != nil {
		password, _ := via.User.Password()
		credential := base64.StdEncoding.EncodeToString([]byte(via.User.Username() + ":" + password))
		header.Set("Proxy-Authorization", "Basic "+credential)
	}
}

func connectSOCKS(conn net.Conn, via *url.URL, target string) error {
	dialer, err := socks.FromURL(via, opened{conn})
	if err == nil {
		_, err = dialer.Dial("tcp", target)
	}
	return err
}

// opened hands package socks the stream that is open already.
type opened struct{ conn net.Conn }

func (o opened) Dial(_, _ string) (net.Conn, error) { return o.conn, nil }
