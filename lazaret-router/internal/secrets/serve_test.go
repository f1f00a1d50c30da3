package secrets

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"lazaret/internal/proto/routerkeeper"
	"lazaret/lazaret-router/internal/authority"
	"lazaret/policy/egress"
)

// through returns a client whose connections a Swapper serves as example.com, and passes on to handler.
func through(t *testing.T, trusted bool, handler http.HandlerFunc) *http.Client {
	site := httptest.NewUnstartedServer(handler)
	site.EnableHTTP2, site.Config.ErrorLog = true, silent
	site.StartTLS()
	t.Cleanup(site.Close)
	hostRoots, roots := x509.NewCertPool(), x509.NewCertPool()
	if trusted {
		hostRoots.AddCert(site.Certificate())
	}
	ca, err := authority.New(egress.Domains{{Name: "example.com"}})
	if err != nil {
		t.Fatal(err)
	}
	roots.AppendCertsFromPEM(ca.Certificate())
	s, err := New([]routerkeeper.Secret{
		{Placeholder: "STAND", Value: []byte(value), Domains: []string{"example.com"}},
		{Placeholder: "OTHER", Value: []byte("another-value-0123456789"), Domains: []string{"other.test"}},
	}, Upstream{
		Accept: ca.Accept, Roots: func() *x509.CertPool { return hostRoots }, Report: func(string, uint16, error) {},
		Limited: func(string, uint16) bool { return false },
		Dial: func(context.Context, string, uint16) (net.Conn, error) {
			return net.Dial("tcp", site.Listener.Addr().String())
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	transport := &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			go func() { _ = s.Serve(far, "example.com", egress.PortHTTPS) }()
			return near, nil
		},
	}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

func send(t *testing.T, client *http.Client, method, host string) *http.Response {
	request, _ := http.NewRequestWithContext(t.Context(), method, "https://example.com/", nil)
	request.Host = host
	request.Header.Set("X-Key", "STAND OTHER")
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

func TestAValueGoesOnlyToItsOwnVerifiedServer(t *testing.T) {
	stars := strings.Repeat("*", len(value))
	for _, c := range []struct {
		trusted            bool
		method, host, want string
	}{
		{true, "GET", "example.com", "200 " + stars + " OTHER " + stars + " OTHER"},
		{false, "GET", "example.com", "502  lazaret: failure: the host does not trust"},
		{true, "GET", "other.test", "421"},
		{true, "TRACE", "example.com", "405"},
	} {
		//nolint:bodyclose // send does
		response := send(t, through(t, c.trusted, func(w http.ResponseWriter, r *http.Request) {
			if key := r.Header.Get("X-Key"); key != value+" OTHER" || !strings.HasPrefix(c.want, "200") {
				t.Errorf("%+v: the server got %q", c, key)
			}
			w.Header().Set("X-Seen", r.Header.Get("X-Key"))
			_, _ = io.WriteString(w, r.Header.Get("X-Key"))
		}), c.method, c.host)
		body, _ := io.ReadAll(response.Body)
		if got := fmt.Sprintf("%d %s %s", response.StatusCode, response.Header.Get("X-Seen"), body); !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAReplyOfGRPCArrivesWhileItsStreamStaysOpen(t *testing.T) {
	message := framed("\x00", 0, "ends in "+value[:len(value)-1])
	response := send(t, through(t, true, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/grpc")
		_, _ = io.WriteString(w, message)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}), "POST", "example.com")
	defer time.AfterFunc(time.Minute, func() { _ = response.Body.Close() }).Stop()
	got := make([]byte, len(message))
	if _, err := io.ReadFull(response.Body, got); err != nil || string(got) != message || response.ProtoMajor != 2 {
		t.Errorf("got %q over %s, %v", got, response.Proto, err)
	}
}
