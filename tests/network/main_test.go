// Package network tests egress on the real binaries: address rules, names, ask, proxies and secrets.
package network

import (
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

func TestMain(m *testing.M) { lab.Main(m) }

// configure gives the user a profile named net, on the host's own programs, with these extra lines.
func configure(u *lab.User, lines ...string) {
	u.Config("[profiles.net]\nimage = \"host\"\n" + strings.Join(lines, "\n") + "\n")
}

// sandbox is a running sandbox, for tests that take several steps in one.
type sandbox struct {
	*lab.Process
	u *lab.User
}

func start(u *lab.User) sandbox {
	p := u.Start("lazaret-launch", "net", "--", "sh", "-c", "echo up; exec cat")
	p.WaitFor("up\n")
	return sandbox{p, u}
}

func (s sandbox) with(t testing.TB) sandbox { return sandbox{s.Process, s.u.With(t)} }

func (s sandbox) sh(script string) lab.Result {
	return s.u.Launch("exec", "net", "--", "sh", "-ec", script)
}

func (s sandbox) python(script string) lab.Result {
	return s.u.Launch("exec", "net", "--", "python3", "-c", script)
}

// Exit statuses of curl. A refusal by time-out would be 28.
const (
	curlNoName  = 6
	curlRefused = 7
	curlTLS     = 35
	curlReset   = 56
)

const curl = "curl -sS -m 60 "

// recorder is a mock web server's own log.
type recorder struct {
	mu       sync.Mutex
	requests []*http.Request
	bodies   []string
}

// ServeHTTP answers with the address that was reached and the Host that was asked for.
func (r *recorder) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.record(request)
	local, _ := request.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	fmt.Fprintf(w, "%s served %s\n", local.IP, request.Host)
}

func (r *recorder) record(request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests, r.bodies = append(r.requests, request), append(r.bodies, string(body))
}

// find returns the last request for path, and its body.
func (r *recorder) find(path string) (*http.Request, string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, request := range slices.Backward(r.requests) {
		if request.URL.Path == path {
			return request, r.bodies[i]
		}
	}
	return nil, ""
}

func (r *recorder) must(t *testing.T, path string) *http.Request {
	t.Helper()
	request, _ := r.find(path)
	if request == nil {
		t.Fatalf("the server got no request for %s", path)
	}
	return request
}

func (r *recorder) never(t *testing.T, path string) {
	t.Helper()
	if request, _ := r.find(path); request != nil {
		t.Errorf("the server got a request for %s, with Host %s", path, request.Host)
	}
}

// serveTCP runs handle for each connection until the test ends.
func serveTCP(t testing.TB, where lab.Namespace, address string, handle func(net.Conn)) {
	listener := where.Listen(t, address)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
}

func echoUDP(t testing.TB, where lab.Namespace, address string) {
	conn := where.ListenUDP(t, address)
	go func() {
		buffer := make([]byte, 512)
		for {
			n, from, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			_, _ = conn.WriteTo(buffer[:n], from)
		}
	}()
}

func lacks(t *testing.T, what, text string, unwanted ...string) {
	t.Helper()
	for _, word := range unwanted {
		if strings.Contains(text, word) {
			t.Errorf("%s holds %q:\n%s", what, word, text)
		}
	}
}
