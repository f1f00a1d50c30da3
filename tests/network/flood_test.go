package network

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"lazaret/tests/lab"
)

// flood presses on each of the router's limits, keeps everything open, and waits for its stdin to close.
const flood = `
import os, resource, socket, struct, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
address, held = socket.gethostbyname("bench.example.test"), []
def hold(to, data):
    s = socket.create_connection(to, 60)
    held.append(s)
    s.sendall(data)
def attempt(count, to, data):
    for _ in range(count):
        try:
            hold(to, data)
        except (ConnectionResetError, BrokenPipeError):
            pass

dns = socket.socket(type=socket.SOCK_DGRAM)
dns.connect(("198.19.64.53", 53))
dns.settimeout(60)
for i in range(3000):
    dns.send(b"\xff" * 3 + os.urandom(i % 1400))
    dns.send(struct.pack(">6H", 7, 0x100, 1, 0, 0, 0) + b"\x08%08d\x04test\0\0\1\0\1" % i)
    assert dns.recv(512)[3] & 15 == 3
attempt(200, ("198.19.64.53", 53), b"\0\xff")
attempt(400, (address, 80), b"GET / HTTP/1.1\r\n" + b"a: b\r\n" * 10000)
attempt(20, (address, 80), b"GET / HTTP/1.1\r\n" + b"a: b\r\n" * 20000)
attempt(200, (address, 443), b"\x16\3\1\x40\0\1\0\xff\xff" + bytes(16380))
attempt(4400, (address, 80), b"GET /" + b"a" * 4000)
print("flooded", flush=True)
sys.stdin.read()
`

func TestFloodsAreRefusedInBoundedMemory(t *testing.T) {
	lab.World.HTTP(t, ":80", lab.Text("ok"))
	lab.DNS.Set(t, "bench.example.test", lab.Internet)
	u := lab.New(t, lab.Podman4)
	configure(u, `egress = "listed"`, `allow_domains = ["bench.example.test"]`)
	s := start(u)
	router := routerOf(t)
	s.script(holdConnections, "1000").Expect(0, "1000 held")

	flooder := u.Start("lazaret-launch", "exec", "net", "--", "python3", "-c", flood)
	flooder.WaitFor("flooded")
	s.sh("! " + curl + "bench.example.test").Expect(0)
	u.Inside("net", curl+"bench.example.test").Expect(0, "ok") // another sandbox is untouched
	// Far above what is measured, and far below what the flood would take without the limits.
	if peak := router.PeakMemory(t); peak > 128 {
		t.Errorf("the router took %.0f MB", peak)
	} else {
		t.Logf("the router took %.0f MB", peak)
	}
	flooder.Wait().Expect(0)
	lab.Eventually(t, "the router to recover", func() bool { return s.sh(curl+"bench.example.test").Code == 0 })

	if lines := strings.Count(s.Wait().Expect(0, "more; see: lazaret-launch log").Stderr, "\n"); lines > 20 {
		t.Errorf("%d closing lines", lines)
	}
	if records := strings.Count(u.Launch("log", "--json").Expect(0, "only counted").Stdout, "\n"); records > 510 {
		t.Errorf("%d records in the log", records)
	}
}

// decryptedFlood stalls more connections than may be decrypted, each in the midst of the costliest header it can send.
const decryptedFlood = `
import resource, socket, ssl
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
context, held, refused = ssl.create_default_context(), [], 0
address, head = socket.gethostbyname("api.example.test"), b"GET / HTTP/1.1\r\n" + b"".join(b"%x:\n" % i for i in range(3500))
for _ in range(540):
    try:
        held.append(context.wrap_socket(socket.create_connection((address, 443), 60), server_hostname="api.example.test"))
        held[-1].sendall(head)
    except (ConnectionError, ssl.SSLEOFError):
        refused += 1
print(len(held), refused)
`

func TestDecryptedFloodsAreRefusedInBoundedMemory(t *testing.T) {
	lab.World.HTTPS(t, ":443", lab.Text("ok"))
	lab.DNS.Set(t, "api.example.test", lab.Internet)
	u := lab.New(t, lab.Podman5)
	u.Setenv("REAL_KEY", realKey)
	configure(u, `secrets.KEY = { from = "env:REAL_KEY", domains = ["api.example.test"] }`)
	s := start(u)
	counts := s.python(decryptedFlood).Expect(0).Stdout
	peak := routerOf(t).PeakMemory(t)
	t.Logf("held and refused: %s; the router took %.0f MB", strings.TrimSpace(counts), peak)
	if peak > 320 {
		t.Errorf("the router took %.0f MB", peak)
	}
	lab.Eventually(t, "the router to recover", func() bool { return s.sh(curl+"https://api.example.test").Stdout == "ok" })
	s.Wait().Expect(0)
}

// stalledStreams opens six HTTP/2 connections, fills each with uploads that never end, and counts those that are reset.
const stalledStreams = `
const http2 = require("http2"), body = Buffer.alloc(1 << 20)
let reset = 0
for (let i = 0; i < 6; i++) {
  const session = http2.connect("https://api.example.test", { maxSessionMemory: 1000 })
  session.once("remoteSettings", ({ maxConcurrentStreams }) => {
    console.log(maxConcurrentStreams, "streams")
    for (let n = 0; n < maxConcurrentStreams; n++) {
      session.request({ ":method": "POST", ":path": "/stall" }).on("error", () => console.log(++reset, "reset")).write(body)
    }
  })
}
process.stdin.resume().on("end", () => process.exit())
`

func TestStalledRequestsAreRefusedInBoundedMemory(t *testing.T) {
	var arrived atomic.Int32
	site := http.NewServeMux()
	site.Handle("/", lab.Text("ok"))
	site.HandleFunc("/stall", func(_ http.ResponseWriter, r *http.Request) { arrived.Add(1); <-r.Context().Done() })
	lab.World.HTTPS(t, ":443", site)
	lab.DNS.Set(t, "api.example.test", lab.Internet)
	u := lab.New(t, lab.Podman5)
	u.Setenv("REAL_KEY", realKey)
	configure(u, `secrets.KEY = { from = "env:REAL_KEY", domains = ["api.example.test"] }`)
	s := start(u)
	flooder := u.Start("lazaret-launch", "exec", "net", "--", "node", "-e", stalledStreams)
	flooder.WaitFor("128 reset") // 6 x 64, less the 256 that may be in flight
	lab.Eventually(t, "the other requests to arrive", func() bool { return arrived.Load() == 256 })
	if peak := routerOf(t).PeakMemory(t); peak > 128 {
		t.Errorf("the router took %.0f MB", peak)
	}
	lacks(t, "the output", flooder.Wait().Expect(0, "64 streams").Stdout, "129 reset")
	lab.Eventually(t, "the router to recover", func() bool { return s.sh(curl+"https://api.example.test").Stdout == "ok" })
	s.Wait().Expect(0, "decrypted requests")
}
