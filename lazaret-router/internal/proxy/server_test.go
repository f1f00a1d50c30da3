package proxy

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"lazaret/internal/proto/routerkeeper"
	"lazaret/internal/stream"
	"lazaret/policy/egress"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// siteName is one that the certificate of package httptest has.
const siteName = "example.com"

var loopback = netip.MustParseAddr("127.0.0.1")

// rig is a Server between a client and a site on the loopback.
type rig struct {
	*Server
	t      *testing.T
	port   uint16
	client *tls.Config // nil: no TLS

	mu       sync.Mutex
	served   []string // method, path and body
	refusals []routerkeeper.Refusal
}

func (r *rig) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	r.mu.Lock()
	r.served = append(r.served, fmt.Sprintf("%s %s %s", request.Method, request.URL.Path, body))
	r.mu.Unlock()
	if request.URL.Path == "/large" {
		_, _ = w.Write(make([]byte, 3<<20))
	}
	fmt.Fprint(w, "served ", request.URL.Path)
}

func (r *rig) seen() (served string, refusals []routerkeeper.Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.served, "\n"), r.refusals
}

// newRig lists the site after prefix, which may be "GET ".
func newRig(t *testing.T, prefix string, secure bool) *rig {
	r := &rig{t: t}
	site := httptest.NewUnstartedServer(r)
	site.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, 0)
	t.Cleanup(site.Close)
	roots := x509.NewCertPool()
	if secure {
		site.StartTLS()
		roots.AddCert(site.Certificate())
		r.client = &tls.Config{ServerName: siteName, RootCAs: roots}
	} else {
		site.Start()
	}
	r.port = netip.MustParseAddrPort(site.Listener.Addr().String()).Port()
	policy, err := egress.New(egress.Config{Mode: egress.Listed, Domains: []string{prefix + hostPort(siteName, r.port)}})
	must(t, err)
	r.Server = &Server{
		Judge:        func(string, uint16) routerkeeper.Reason { return "" },
		DownloadOnly: policy.DownloadOnly, RefuseUpload: policy.RefuseUpload,
		Accept: func(conn net.Conn, _ string, protocols ...string) (*tls.Conn, error) {
			client := tls.Server(conn, &tls.Config{Certificates: site.TLS.Certificates, NextProtos: protocols})
			return client, client.HandshakeContext(t.Context())
		},
		Dialer: &Dialer{
			Reaches: func(to netip.AddrPort) bool { return to.Addr() == loopback },
			Lookup:  func(context.Context, string) ([]netip.Addr, error) { return []netip.Addr{loopback}, nil },
			Roots:   func() *x509.CertPool { return roots },
		},
		Refused: func(refusal routerkeeper.Refusal) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.refusals = append(r.refusals, refusal)
		},
	}
	return r
}

func socketPair(t *testing.T) (near, far net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	near, err = net.Dial("tcp", listener.Addr().String())
	must(t, err)
	far, err = listener.Accept()
	must(t, err)
	must(t, near.SetDeadline(time.Now().Add(time.Minute)))
	return near, far
}

// exchange sends requests in turn on one connection, and returns each response's status and the end of its body.
func (r *rig) exchange(requests ...string) (answers []string) {
	conn, routers := socketPair(r.t)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		r.serve(routers, siteName, r.port)
	}()
	if r.client != nil {
		conn = tls.Client(conn, r.client)
	}
	defer func() { <-ended }()
	defer conn.Close()
	responses := bufio.NewReader(conn)
	for _, request := range requests {
		_, _ = io.WriteString(conn, request)
		response, err := http.ReadResponse(responses, nil)
		if err != nil {
			return append(answers, "broken")
		}
		body, err := io.ReadAll(response.Body)
		must(r.t, errors.Join(err, response.Body.Close()))
		answers = append(answers, fmt.Sprintf("%d %s", response.StatusCode, bytes.Trim(body, "\x00")))
	}
	return answers
}

func head(line string, headers ...string) string {
	return line + " HTTP/1.1\r\nHost: " + siteName + "\r\n" + strings.Join(append(headers, ""), "\r\n") + "\r\n"
}

func withBody(line, body string, headers ...string) string {
	return head(line, append(headers, fmt.Sprint("Content-Length: ", len(body)))...) + body
}

func zipped(text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(writer, text)
	_ = writer.Close()
	return packed.String()
}

func TestADownloadOnlyNameTakesOnlyWhatReads(t *testing.T) {
	const fetch, isFetch = "POST /r/git-upload-pack", "Content-Type: application/x-git-upload-pack-request"
	const done, gzipped, inChunks = "0009done\n", "Content-Encoding: gzip", "Transfer-Encoding: chunked"
	cases := map[string]string{ // a request, and the reason for its refusal
		head("GET /large"):                                                "",
		head("GET /x", "Upgrade: h2c"):                                    "",
		withBody(fetch, done, isFetch):                                    "",
		withBody(fetch, zipped(done), isFetch, gzipped):                   "",
		head(fetch, isFetch, inChunks) + "9\r\n" + done + "\r\n0\r\n\r\n": "",

		withBody("PUT /x", strings.Repeat("x", 4<<20)):                                                   "no PUT",
		head("GET /x", inChunks) + "1\r\nx\r\n0\r\n\r\n":                                                 "no GET with a body",
		head("GET /x", "Upgrade: websocket"):                                                             "no WebSocket",
		withBody(fetch, "a file", isFetch):                                                               "only a fetch",
		withBody(fetch, zipped("a file"), isFetch, gzipped):                                              "only a fetch",
		withBody(fetch, zipped(done)+"a file", isFetch, gzipped):                                         "only a fetch",
		withBody(fetch, done, isFetch, gzipped):                                                          "cannot read",
		withBody(fetch, done, isFetch, "Content-Encoding: br"):                                           "cannot read",
		withBody(fetch, strings.Repeat("0000", maxQuery/4+1), isFetch):                                   "longer than",
		head(fetch, isFetch, inChunks) + fmt.Sprintf("%x\r\n", maxQuery) + strings.Repeat("0", maxQuery): "longer than",
		withBody(fetch, zipped(strings.Repeat("0", maxUnzippedQuery+4)), isFetch, gzipped):               "only a fetch",
		"GET /x HTTP/1.1\r\nHost: other.test\r\n\r\n":                                                    "Host names another",
		"CONNECT example.com:22 HTTP/1.1\r\n\r\n":                                                        "tunnel",
	}
	for _, secure := range []bool{false, true} {
		for request, reason := range cases {
			r := newRig(t, "GET ", secure)
			answers := r.exchange(head("GET /first"), request)
			served, refusals := r.seen()
			passed := strings.HasPrefix(answers[1], "200 served") && strings.Contains(served, "\n") && refusals == nil
			refused := strings.HasPrefix(answers[1], "403") && strings.Contains(answers[1], reason) &&
				served == "GET /first " && len(refusals) == 1
			if answers[0] != "200 served /first" || passed != (reason == "") || refused == passed {
				t.Errorf("TLS %v, %.90q: answers %.200q, served %.90q, refusals %v", secure, request, answers, served, refusals)
			}
		}
		control := newRig(t, "", secure)
		if answers := control.exchange(withBody("PUT /x", "data")); answers[0] != "200 served /x" {
			t.Errorf("an ordinary name gave %q", answers)
		}
	}
}

func TestAQueryThatWaitsForLeaveGetsIt(t *testing.T) {
	r := newRig(t, "GET ", true)
	answers := r.exchange(head("POST /r/git-upload-pack", "Content-Type: application/x-git-upload-pack-request",
		"Content-Length: 4", "Expect: 100-continue"), "0000")
	if served, _ := r.seen(); answers[0] != "100 " || !strings.HasSuffix(served, "git-upload-pack 0000") {
		t.Errorf("answers %q, served %q", answers, served)
	}
}

func TestADownloadOnlyNameTakesNoOtherProtocol(t *testing.T) {
	for _, opening := range []string{"SSH-2.0-x\r\n", "\x00\x01"} {
		r := newRig(t, "GET ", false)
		r.Dialer.Lookup = nil // it must not even connect
		if answers := r.exchange(opening); answers[0] != "broken" {
			t.Errorf("%q gave %q", opening, answers)
		}
	}
}

func TestADownloadSaysWhyItsServerIsOutOfReach(t *testing.T) {
	for want, spoil := range map[string]func(*Dialer){
		"502 lazaret: cannot reach example.com: the host does not trust": func(d *Dialer) { d.Roots = x509.NewCertPool },
		"403 lazaret: example.com resolves to an address": func(d *Dialer) {
			d.Reaches = func(netip.AddrPort) bool { return false }
		},
	} {
		r := newRig(t, "GET ", true)
		spoil(r.Dialer)
		answers := r.exchange(head("GET /x"))
		if served, _ := r.seen(); !strings.HasPrefix(answers[0], want) || served != "" {
			t.Errorf("answers %q, served %q; want %q", answers, served, want)
		}
	}
}

func TestTheFirstAddressThatAnswersIsUsed(t *testing.T) {
	r := newRig(t, "", false)
	silent, denied := netip.MustParseAddr("127.0.0.2"), netip.MustParseAddr("127.0.0.3")
	r.Dialer.Reaches = func(to netip.AddrPort) bool { return to.Addr() != denied }
	for want, addrs := range map[string][]netip.Addr{"200 served /x": {denied, silent, loopback}, "broken": {silent, silent}} {
		r.Dialer.Lookup = func(context.Context, string) ([]netip.Addr, error) { return addrs, nil }
		if answers := r.exchange(head("GET /x")); answers[0] != want {
			t.Errorf("%v gave %q", addrs, answers)
		}
	}
	if _, refusals := r.seen(); len(refusals) != 1 || refusals[0].Detail != "connection refused" {
		t.Errorf("refusals: %v", refusals)
	}
}

func TestDownloadsGoThroughTheHostsProxy(t *testing.T) {
	for secure, want := range map[bool]string{true: "CONNECT example.com:", false: "GET http://example.com:"} {
		r := newRig(t, "GET ", secure)
		const via = "http://user:password@proxy.test:1"
		r.Dialer.Proxies = NewProxies(routerkeeper.Proxy{HTTPS: via, HTTP: via})
		asked := make(chan *http.Request, 1)
		r.Dialer.Tunnel = func(routerkeeper.Tunnel) (net.Conn, error) {
			near, far := socketPair(t)
			site, err := net.Dial("tcp", netip.AddrPortFrom(loopback, r.port).String())
			go func() {
				request, _ := http.ReadRequest(bufio.NewReader(far))
				if asked <- request; secure {
					_, _ = io.WriteString(far, "HTTP/1.1 200 OK\r\n\r\n")
				} else {
					_ = request.Write(site)
				}
				stream.Join(far, site)
			}()
			return near, err
		}
		answers, request := r.exchange(head("GET /x")), <-asked
		line := request.Method + " " + request.RequestURI
		if answers[0] != "200 served /x" || !strings.HasPrefix(line, want) || request.Header.Get("Proxy-Authorization") == "" {
			t.Errorf("answers %q; the proxy got %q, %v", answers, line, request.Header)
		}
	}
}
