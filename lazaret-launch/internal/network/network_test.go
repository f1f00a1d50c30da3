package network

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"lazaret/internal/escape"
	"lazaret/internal/plan"
	"lazaret/internal/proto/routerkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/event"
	"lazaret/policy/egress"
)

func TestAFloodOfRefusalsStaysSmall(t *testing.T) {
	r := newRefusals(Config{Dirs: dirs.Dirs{State: t.TempDir()}})
	for i := range 40 * maxRefusals {
		if err := r.add(routerkeeper.Refusal{Reason: routerkeeper.NotListed, Name: fmt.Sprintf("n%d.test", i/2)}); err != nil {
			t.Fatal(err)
		}
	}
	lines := r.summary()
	log, _ := os.ReadFile(r.logFile)
	if records := strings.Count(string(log), "\n"); records != maxRefusals+2 || len(r.counts) != maxRefusals {
		t.Errorf("%d records, and %d refusals in memory", records, len(r.counts))
	}
	if want := fmt.Sprint("refused ", 40*maxRefusals-2*maxShown, " more"); len(lines) != maxShown+2 || !strings.HasPrefix(lines[maxShown], want) {
		t.Errorf("the closing lines are %q", lines)
	}
}

func TestTheSuggestedLineIsNarrowAndKeepsWhatIsListed(t *testing.T) {
	r := newRefusals(Config{Dirs: dirs.Dirs{State: t.TempDir()}, Egress: plan.Egress{Domains: []string{"built-in.test"}}, Origin: event.Origin{Profile: "p"}})
	for _, port := range []uint16{0, 443, 22} {
		if err := r.add(routerkeeper.Refusal{Reason: routerkeeper.NotListed, Name: "a.test", Port: port}); err != nil {
			t.Fatal(err)
		}
	}
	upload := routerkeeper.Refusal{Reason: routerkeeper.Upload, Name: "b.test", Port: 443, Rule: "POST b.test/v1"}
	if err := r.add(upload); err != nil {
		t.Fatal(err)
	}
	if upload.Rule = "POST other.test"; r.add(upload) == nil {
		t.Error("a router may suggest a name that it did not refuse")
	}
	const want = `to allow, add under [profiles.p]: allow_domains = ["...", "GET a.test", "a.test:22", "POST b.test/v1"]`
	if lines := r.summary(); lines[len(lines)-1] != want {
		t.Errorf("the closing lines are %q", lines)
	}
}

func FuzzExplain(f *testing.F) {
	f.Add([]byte(`{"reason":"mismatch","name":"a.test","port":443,"detail":"\u001b[2J\n"}`))
	f.Add([]byte(`{"reason":"address","addr":"fe80::1%\u001b","port":1,"udp":true}`))
	f.Add([]byte(`{"reason":"not_listed","name":"a\"]\nimage=\"x"}`))
	f.Add([]byte(`{"reason":"address","name":"a.test","addr":"10.0.0.1"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		refusal, err := wire.Decode[routerkeeper.Refusal](data)
		if err != nil {
			return
		}
		e, _ := explain(refusal, egress.Listed)
		if text := e.subject + e.reason + e.entry; escape.Text(text) != text || len(text) > 2<<10 || strings.Contains(e.entry, `"`) {
			t.Fatalf("unsafe to print: %q", text)
		}
	})
}

func TestCallsCannotChooseTheirAddress(t *testing.T) {
	results := make(chan string, 1)
	h := newHostCalls(context.Background(), routerkeeper.Proxy{}, func(m routerkeeper.ToRouter, _ ...*os.File) error {
		results <- m.Result.Error
		return nil
	})
	for _, tunnel := range []routerkeeper.Tunnel{routerkeeper.TunnelHTTPS, "http://proxy.example.test:1"} {
		if err := h.start(routerkeeper.Call{Tunnel: tunnel}); err != nil || <-results != "the host has no such proxy" {
			t.Errorf("tunnel %q was not refused", tunnel)
		}
	}
	for _, size := range []int{0, maxQueryBytes + 1} {
		if h.start(routerkeeper.Call{Query: make([]byte, size)}) == nil {
			t.Errorf("a query of %d bytes was taken", size)
		}
	}
	h.queries.TryAcquire(2 * routerkeeper.MaxQueries)
	if err := h.start(routerkeeper.Call{Query: make([]byte, dnsHeaderSize)}); err != nil || !strings.Contains(<-results, "too many") {
		t.Error("a query over the limit was not refused")
	}
}

func TestTunnelsAreBounded(t *testing.T) {
	proxy, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.Close()
	results := make(chan string, 1)
	h := newHostCalls(t.Context(), routerkeeper.Proxy{HTTPS: "http://" + proxy.Addr().String()}, func(m routerkeeper.ToRouter, _ ...*os.File) error {
		results <- m.Result.Error
		return nil
	})
	for i := range routerkeeper.MaxTunnels + 1 {
		if err := h.start(routerkeeper.Call{Tunnel: routerkeeper.TunnelHTTPS}); err != nil {
			t.Fatal(err)
		}
		if result := <-results; i == routerkeeper.MaxTunnels && strings.Contains(result, "too many") {
			return
		} else if result != "" {
			t.Fatalf("tunnel %d: %s", i, result)
		}
		conn, err := proxy.Accept()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
	}
	t.Error("a tunnel over the limit was not refused")
}

const (
	resolvSample = "# x\ndomain old.test\nnameserver 127.0.0.53\nnameserver bad\r\nnameserver fe80::1%eth0\nsearch A.test. . b.test # c.test\n"
	hostsSample  = "127.0.0.1 localhost ads.test\n0.0.0.0 ads.test\nff02::1 all\n192.0.2.1\tWiki.test wiki # old\nbad line\n"
)

func TestHostFiles(t *testing.T) {
	if conf := parseResolvConf(resolvSample); fmt.Sprint(conf.servers, conf.search) != "[127.0.0.53:53 [fe80::1%eth0]:53] [a.test b.test]" {
		t.Errorf("got %v", conf)
	}
	addr := netip.MustParseAddr("192.0.2.1")
	if hosts := parseHosts(hostsSample); !slices.Equal(hosts, []routerkeeper.Host{{Name: "wiki.test", Addr: addr}, {Name: "wiki", Addr: addr}}) {
		t.Errorf("got %v", hosts)
	}
}

func FuzzHostFiles(f *testing.F) {
	f.Add(resolvSample)
	f.Add(hostsSample)
	f.Fuzz(func(t *testing.T, text string) {
		conf := parseResolvConf(text)
		if len(conf.servers) == 0 || len(conf.servers) > maxResolvers || strings.ContainsAny(strings.Join(conf.search, ""), " \n") {
			t.Fatalf("got %v", conf)
		}
		if slices.ContainsFunc(parseHosts(text), func(h routerkeeper.Host) bool { return egress.Reserved(h.Addr) }) {
			t.Fatal("a reserved address was kept")
		}
	})
}
