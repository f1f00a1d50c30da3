package network

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"lazaret/tests/lab"
)

// hostProxy is a mock of a company's proxy. It wants a password, tunnels only to 443, and alone knows outside names.
type hostProxy struct {
	mu   sync.Mutex
	seen []string
}

func (p *hostProxy) note(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.seen = append(p.seen, line)
}

func (p *hostProxy) saw(text string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.seen, func(line string) bool { return strings.Contains(line, text) })
}

func (p *hostProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.note(r.Method + " " + r.RequestURI)
	switch {
	case r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("dev:pass word")):
		w.WriteHeader(http.StatusProxyAuthRequired)
	case r.Method != http.MethodConnect:
		fmt.Fprintln(w, "proxied", r.RequestURI)
	case !strings.HasSuffix(r.RequestURI, ":443"):
		w.WriteHeader(http.StatusForbidden)
	default:
		if client, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer client.Close()
			fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
			tunnel(client, 443)
		}
	}
}

func tunnel(client net.Conn, port int) {
	if server, err := net.Dial("tcp", lab.At(lab.OtherInternet, port)); err == nil {
		go func() { _, _ = io.Copy(server, client); server.Close() }()
		_, _ = io.Copy(client, server)
	}
}

// socks serves one SOCKS5 request for a name, without a password.
func (p *hostProxy) socks(client net.Conn) {
	buffer := make([]byte, 300)
	_, _ = client.Read(buffer)
	_, _ = client.Write([]byte{5, 0})
	n, _ := client.Read(buffer)
	p.note("SOCKS " + string(buffer[5:max(n-2, 5)]))
	_, _ = client.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
	tunnel(client, int(buffer[n-2])<<8|int(buffer[n-1]))
}

func TestUsesTheHostsProxy(t *testing.T) {
	log, proxy := new(recorder), new(hostProxy)
	lab.World.HTTPS(t, ":443", log)
	lab.World.HTTP(t, ":8080", log)
	serveTCP(t, lab.World, ":22", func(conn net.Conn) { fmt.Fprint(conn, "SSH-2.0-MockServer\r\n") })
	lab.Machine.HTTP(t, "127.0.0.1:3128", proxy)
	lab.World.HTTPS(t, lab.At(lab.LAN, 3129), proxy)
	serveTCP(t, lab.Machine, "127.0.0.1:1080", proxy.socks)
	lab.DNS.Set(t, "near.example.test", lab.Internet)
	lab.DNS.Set(t, "ssh.example.test", lab.Internet)
	lab.DNS.Set(t, "lan.example.test", lab.LAN)
	lab.DNS.Set(t, "proxy.example.test", lab.LAN)
	u := lab.New(t, lab.Podman4)
	u.Setenv("REAL_KEY", realKey)
	u.Setenv("NO_PROXY", "near.example.test")
	profile := func(mode string) {
		configure(u, `egress = "`+mode+`"`, `allow_domains = ["*.example.test", "ssh.example.test:22"]`,
			`secrets.KEY = { from = "env:REAL_KEY", domains = ["api.example.test"] }`)
	}

	profile("listed")
	u.Inside("net", curl+"https://outside.example.test").Expect(curlTLS, "the name has no address")
	u.Setenv("HTTPS_PROXY", "http://dev:pass%20word@127.0.0.1:3128")
	u.Setenv("HTTP_PROXY", "dev:pass%20word@127.0.0.1:3128")
	for _, mode := range []string{"listed", "default"} {
		profile(mode)
		s := start(u)
		s.sh(curl+"https://outside.example.test http://outside.example.test/plain https://near.example.test").Expect(0,
			lab.OtherInternet+" served outside", "proxied http://outside.example.test/plain", lab.Internet+" served near")
		s.sh(curl + keyHeader + "https://api.example.test/" + mode).Expect(0)
		if key := log.must(t, "/"+mode).Header.Get("X-Api-Key"); key != realKey {
			t.Errorf("through the proxy the key was %q", key)
		}
		s.script(converse, "ssh.example.test", "22", "read").Expect(0, "MockServer")
		// The proxy is the router's alone, and no way round the address rules.
		s.sh(curl + "https://lan.example.test").Expect(curlTLS)
		s.sh(curl + "127.0.0.1:3128").Expect(curlRefused)
		lacks(t, "a trace", s.sh(curl+"-X TRACE http://outside.example.test/trace").Stdout, "proxied")
		lacks(t, "the environment", s.sh("env").Stdout, "3128")
		s.Wait().Expect(0)
	}
	if proxy.saw("near.example.test") || proxy.saw("lan.example.test") || !proxy.saw("CONNECT outside.example.test:443") {
		t.Errorf("the proxy saw %v", proxy.seen)
	}

	for _, url := range []string{"https://dev:pass%20word@proxy.example.test:3129", "socks5://127.0.0.1"} {
		u.Setenv("HTTPS_PROXY", url)
		u.Inside("net", curl+"https://outside.example.test").Expect(0, lab.OtherInternet+" served outside")
	}
	lab.World.HTTP(t, ":80", log)
	u.Setenv("HTTP_PROXY", "socks5://127.0.0.1")
	u.Unsetenv("HTTPS_PROXY")
	u.Inside("net", curl+"http://outside.example.test").Expect(0, lab.OtherInternet+" served outside")
	u.Setenv("HTTPS_PROXY", "http://dev:wrong@127.0.0.1:3128")
	u.Inside("net", curl+"https://outside.example.test").Expect(curlTLS, "the host's proxy answered 407")
	u.Setenv("HTTPS_PROXY", "ftp://dev:hidden@127.0.0.1")
	lacks(t, "the error", u.Inside("net", "true").Expect(125, "HTTPS_PROXY is not the URL").Stderr, "hidden")
}
