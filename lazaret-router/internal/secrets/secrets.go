// Package secrets decrypts the sandbox's HTTPS to the domains that get a secret, and swaps placeholders for values.
//
// A value goes only into the headers of a request, only one that its rules take, and only over TLS that was
// verified against the host's trust store. HTTP and TLS are the standard library's on both sides.
package secrets

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"lazaret/internal/proto/routerkeeper"
	"lazaret/lazaret-router/internal/proxy"
	"lazaret/policy/egress"
)

// Upstream is how requests get in and out.
type Upstream struct {
	Accept func(conn net.Conn, name string, protocols ...string) (*tls.Conn, error)
	Dial   func(ctx context.Context, name string, port uint16) (net.Conn, error)
	Roots  func() *x509.CertPool
	Report func(name string, port uint16, err error)
	// Limited says which names take only what RefuseUpload does, and what a secret's rules do.
	Limited      func(name string, port uint16) bool
	RefuseUpload func(egress.Request) (egress.BodyCheck, error)
	// Login calls the keeper.
	Login func(routerkeeper.LoginCall) (routerkeeper.Result, error)
}

// Swapper serves the decrypted connections of one sandbox.
type Swapper struct {
	upstream    Upstream
	secrets     []secret
	rules       egress.Rules           // of them all
	known       []string               // what the placeholders show of the values
	transport   func() *http.Transport // made on first use, as parsing the roots takes milliseconds
	connections *semaphore.Weighted
	requests    *semaphore.Weighted
	upstreams   *semaphore.Weighted
}

// The standard library logs failed requests, and their text could hold a value.
var silent = log.New(io.Discard, "", 0)

// New checks the list.
func New(list []routerkeeper.Secret, upstream Upstream) (*Swapper, error) {
	s := &Swapper{
		upstream: upstream, connections: semaphore.NewWeighted(maxConnections),
		requests: semaphore.NewWeighted(maxRequests), upstreams: semaphore.NewWeighted(maxUpstreams),
	}
	for _, entry := range list {
		rules, err := egress.ParseRules(entry.Domains)
		if err != nil {
			return nil, err
		} else if len(rules) == 0 || entry.Placeholder == "" {
			return nil, errors.New("a secret has no domain or no placeholder")
		}
		added := secret{placeholder: entry.Placeholder, value: string(entry.Value), rules: rules, login: entry.Login}
		if entry.Refresh != "" {
			if added.refresh, err = egress.ParseRules([]string{entry.Refresh}); err != nil {
				return nil, err
			}
		}
		s.secrets = append(s.secrets, added)
		s.known = append(s.known, added.knownStart())
		s.rules = append(s.rules, rules...)
	}
	s.transport = sync.OnceValue(s.newTransport)
	return s, nil
}

// Domains lists what is decrypted.
func (s *Swapper) Domains() egress.Domains {
	rules := s.rules
	for _, entry := range s.secrets {
		rules = slices.Concat(rules, entry.refresh)
	}
	return slices.Concat(rules.Domains())
}

func (s *Swapper) newTransport() *http.Transport {
	return &http.Transport{
		DialContext:       s.dial,
		TLSClientConfig:   &tls.Config{RootCAs: s.upstream.Roots(), MinVersion: tls.VersionTLS12},
		ForceAttemptHTTP2: true, DisableCompression: true,
		TLSHandshakeTimeout: handshakeTimeout, IdleConnTimeout: idleTimeout,
		MaxIdleConns: maxIdle, MaxIdleConnsPerHost: maxIdle, MaxResponseHeaderBytes: maxReplyHeader,
		// The ping finds a connection that died while the host slept, before more requests are sent into it.
		HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: window, SendPingTimeout: handshakeTimeout},
	}
}

// dial counts a connection from here until it is closed. Package net/http goes on with a dial and its handshake
// after the request has been cancelled, so the limit on requests does not bound them.
func (s *Swapper) dial(ctx context.Context, _, address string) (net.Conn, error) {
	name, digits, _ := strings.Cut(address, ":")
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return nil, err
	}
	if !s.upstreams.TryAcquire(1) {
		return nil, proxy.Refuse(routerkeeper.Busy, "connections to servers that get a secret")
	}
	release := sync.OnceFunc(func() { s.upstreams.Release(1) })
	conn, err := s.upstream.Dial(ctx, name, uint16(port))
	if err != nil {
		release()
		return nil, err
	}
	return watched{conn, release}, nil
}

// Serve speaks TLS and HTTP to one client, as name, until the connection is over.
func (s *Swapper) Serve(conn net.Conn, name string, port uint16) error {
	if !s.connections.TryAcquire(1) {
		return proxy.Refuse(routerkeeper.Busy, "decrypted connections")
	}
	defer s.connections.Release(1)
	listener := &single{closed: make(chan struct{})}
	client, err := s.upstream.Accept(watched{conn, func() { _ = listener.Close() }}, name, "h2", "http/1.1")
	if err != nil {
		return err
	}
	listener.conn = client
	handle := func(w http.ResponseWriter, r *http.Request) { s.handle(w, r, name, port) }
	server := &http.Server{
		Handler:           http.HandlerFunc(handle),
		ReadHeaderTimeout: handshakeTimeout, MaxHeaderBytes: maxHeaderBytes, ErrorLog: silent,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: maxStreams, MaxReadFrameSize: 16 << 10,
			MaxReceiveBufferPerConnection: window, MaxReceiveBufferPerStream: window,
		},
	}
	_ = server.Serve(listener) // always an error: the listener has closed
	return nil
}

func (s *Swapper) handle(w http.ResponseWriter, r *http.Request, name string, port uint16) {
	if !s.requests.TryAcquire(1) {
		s.upstream.Report(name, port, proxy.Refuse(routerkeeper.Busy, "decrypted requests"))
		panic(http.ErrAbortHandler) // an answer could wait for a client that does not read
	}
	defer s.requests.Release(1)
	refuse := func(status int, err error) {
		s.upstream.Report(name, port, err)
		http.Error(w, "lazaret: "+err.Error(), status)
		_ = http.NewResponseController(w).Flush() // while it still counts as in flight
	}
	if err := proxy.CheckHost(r.Host, name); err != nil {
		refuse(http.StatusMisdirectedRequest, err)
		return
	}
	if proxy.IsTrace(r.Method) || strings.EqualFold(r.Method, http.MethodConnect) || r.URL.Opaque != "" {
		refuse(http.StatusMethodNotAllowed, proxy.Refuse(routerkeeper.Malformed, "it asks for a trace or a tunnel"))
		return
	}

	proxy.KeepOnlyWebSocket(r.Header)
	request := proxy.Describe(r, name, port)
	if login := s.refreshedBy(request); login != "" {
		if err := s.refresh(w, r, login); err != nil {
			refuse(http.StatusBadGateway, err)
		}
		return
	}
	usable, release, err := s.admit(r, request)
	defer release()
	if err != nil {
		refuse(http.StatusForbidden, err)
		return
	}
	if usable, err = s.withTokens(r.Header, usable); err != nil {
		refuse(http.StatusUnauthorized, err)
		return
	}

	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 always is
	var hidden []string
	relay := &httputil.ReverseProxy{
		Transport: s.transport(), FlushInterval: -1, ErrorLog: silent,
		Rewrite: func(p *httputil.ProxyRequest) { hidden = rewrite(p, name, port, usable) },
		ModifyResponse: func(response *http.Response) error {
			maskHeader(response.Header, hidden)
			if response.StatusCode != http.StatusSwitchingProtocols && len(hidden) > 0 {
				response.Body = &masker{
					ReadCloser: response.Body, hidden: hidden, known: s.known,
					messages: messagesOf(response.Header.Get("Content-Type")),
				}
			}
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			if r.Context().Err() == nil {
				refuse(http.StatusBadGateway, explain(err))
			}
		},
	}
	relay.ServeHTTP(maskedWriter{w, &hidden}, r)
	maskHeader(w.Header(), hidden) // trailers
}

// rewrite addresses a request to the name of its connection, whatever its own URL says.
func rewrite(p *httputil.ProxyRequest, name string, port uint16, usable []secret) (hidden []string) {
	p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.User = "https", net.JoinHostPort(name, strconv.Itoa(int(port))), nil
	p.Out.URL.RawQuery = p.In.URL.RawQuery          // ReverseProxy drops what it cannot parse
	p.Out.Header.Set("Accept-Encoding", "identity") // or a value could come back compressed, past the mask
	return swap(p.Out.Header, usable)
}

// explain passes on only errors whose text cannot hold a value. Others may quote a header or the server's bytes.
func explain(err error) error {
	if refusal, ok := errors.AsType[*proxy.RefusedError](err); ok {
		return refusal
	}
	return cmp.Or(proxy.Untrusted(err), proxy.Refuse(routerkeeper.Failure, "the exchange with the server broke off"))
}
