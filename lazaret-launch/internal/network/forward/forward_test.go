package forward

import (
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
)

func portOf(listener net.Listener) uint16 {
	return netip.MustParseAddrPort(listener.Addr().String()).Port()
}

// greeter answers each connection with a word, and closes it.
func greeter(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.WriteString(conn, "hello")
			_ = conn.Close()
		}
	}()
	return listener
}

func greeting(p *Port) string {
	conn, err := net.Dial("tcp", p.listeners[0].Addr().String())
	if err != nil {
		return "refused"
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	text, _ := io.ReadAll(conn)
	return string(text)
}

func here(job func() error) error { return job() }

func TestAPublishedPortIsCarriedUntilItIsClosed(t *testing.T) {
	p, err := Open(plan.Port{Inner: portOf(greeter(t))}, DialHost)
	if err != nil {
		t.Fatal(err)
	}
	for range maxConnections + 1 { // each gives its place back
		if got := greeting(p); got != "hello" {
			t.Fatalf("got %q", got)
		}
	}
	if p.Close(); greeting(p) != "refused" {
		t.Error("a closed port answers")
	}
}

func TestAHostPortSaysWhenNothingListens(t *testing.T) {
	server, unanswered := greeter(t), make(chan struct{}, 2)
	p, err := OpenHost(plan.Port{Host: portOf(server)}, here, nil, func() { unanswered <- struct{}{} })
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	if got := greeting(p); got != "hello" || len(unanswered) > 0 {
		t.Errorf("got %q", got)
	}
	_ = server.Close()
	if got := greeting(p); got != "" || len(unanswered) != 1 {
		t.Errorf("got %q, and %d reports", got, len(unanswered))
	}
}

func TestAPortThatIsTakenGetsAHint(t *testing.T) {
	taken := portOf(greeter(t))
	port := plan.Port{Host: taken, Inner: taken}
	if _, err := Open(port, nil); !strings.Contains(fail.HintOf(err), "choose another host port") {
		t.Errorf("on the host: %v", err)
	}
	if _, err := OpenHost(port, here, nil, nil); !strings.Contains(fail.HintOf(err), "host_ports") {
		t.Errorf("inside: %v", err)
	}
}

func pipes() (count int) {
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); strings.HasPrefix(target, "pipe:") {
			count++
		}
	}
	return count
}

func TestAnIdleConnectionHoldsNoPipe(t *testing.T) {
	p, err := OpenHost(plan.Port{Host: portOf(greeter(t))}, here, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	before := pipes()
	for range 20 {
		conn, err := net.Dial("tcp", p.listeners[0].Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_, _ = io.ReadAll(conn) // the client's direction stays open
	}
	if after := pipes(); after > before {
		t.Errorf("there were %d ends of pipes, and now there are %d", before, after)
	}
}
