package network

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"lazaret/tests/lab"
)

// rawDNS sends queries of every kind by hand, to the resolver in argv[1], for the name in argv[2].
const rawDNS = `
import socket, struct, sys
def wire(name): return b"".join(bytes([len(l)]) + l.encode() for l in name.split(".")) + b"\0"
def ask(tcp, names, kind):
    query = struct.pack(">6H", 7, 0x100, len(names), 0, 0, 0) + b"".join(wire(n) + struct.pack(">HH", kind, 1) for n in names)
    s = socket.socket(type=socket.SOCK_STREAM if tcp else socket.SOCK_DGRAM)
    s.settimeout(30)
    try:
        s.connect((sys.argv[1], 53))
        s.send(struct.pack(">H", len(query)) + query if tcp else query)
        return "rcode%d" % (s.recv(2000)[5 if tcp else 3] & 15)
    except (ConnectionRefusedError, PermissionError):
        return "refused"
print(*{ask(tcp, sys.argv[2:], kind) for tcp in (False, True) for kind in (1, 2, 5, 10, 12, 15, 16, 28, 33, 65, 255)})
`

// converse sends each argument after the address in turn, and prints what came back and how the connection ended.
const converse = `
import socket, sys, time
s = socket.create_connection((sys.argv[1], int(sys.argv[2])), 30)
try:
    for message in sys.argv[3:]:
        if message == "pause":
            time.sleep(1)
        elif message == "read":
            reply = s.recv(4096)
            print(reply.decode() or "ended")
        else:
            s.sendall(message.encode())
except (ConnectionResetError, BrokenPipeError):
    print("reset")
`

func (s sandbox) script(source string, args ...string) lab.Result {
	return s.u.Launch(append([]string{"exec", "net", "--", "python3", "-c", source}, args...)...)
}

func get(path, host string, headers ...string) string {
	return fmt.Sprintf("GET %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", path, host, strings.Join(append(headers, ""), "\r\n"))
}

func echoWebSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer conn.CloseNow() //nolint:errcheck // the test reads the client's side
	if kind, message, err := conn.Read(r.Context()); err == nil {
		_ = conn.Write(r.Context(), kind, append([]byte("echo "), message...))
		_, _, _ = conn.Read(r.Context())
	}
}

// webSocketClient takes a name, a port, and a header line. Port 443 means TLS.
const webSocketClient = `
import os, socket, ssl, sys
name, port = sys.argv[1], int(sys.argv[2])
s = socket.create_connection((name, port), 30)
if port == 443:
    s = ssl.create_default_context().wrap_socket(s, server_hostname=name)
s.sendall(("GET /socket HTTP/1.1\r\nHost: %s\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
           "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n%s\r\n\r\n" % (name, os.path.expandvars(sys.argv[3]))).encode())
print(s.recv(4096).split(b"\r\n")[0].decode())
s.sendall(b"\x81\x82\0\0\0\0hi")
print(s.recv(4096)[2:].decode())
`

// serveGit publishes a repository with one commit under /repo.git, over git's plain file protocol.
func serveGit(u *lab.User) http.Handler {
	u.Sh(`cd ~ && git init -q served && cd served && echo content > file && git add file &&
git -c user.name=Test -c user.email=test@example.test commit -qm first && git update-server-info`)
	return http.StripPrefix("/repo.git", http.FileServer(http.Dir(u.Path("~/served/.git"))))
}

func TestListedNames(t *testing.T) {
	lab.Each(t, func(t *testing.T, u *lab.User) {
		log := new(recorder)
		site := http.NewServeMux()
		site.Handle("/", log)
		site.Handle("/repo.git/", serveGit(u))
		site.HandleFunc("/socket", echoWebSocket)
		lab.World.HTTP(t, ":80", site)
		lab.World.HTTP(t, ":8080", site)
		lab.World.HTTP(t, ":9090", site)
		secure := lab.World.HTTPS(t, ":443", site)
		lab.Machine.HTTP(t, ":80", site)
		serveTCP(t, lab.World, ":22", func(conn net.Conn) {
			fmt.Fprint(conn, "SSH-2.0-MockServer\r\n")
			line, _ := bufio.NewReader(conn).ReadString('\n')
			fmt.Fprintf(conn, "heard %s", line)
		})
		serveTCP(t, lab.World, ":7", func(conn net.Conn) { _, _ = io.Copy(conn, conn) })
		for _, name := range []string{"app", "neighbour", "deep.a.wild", "wild", "moving"} {
			lab.DNS.Set(t, name+".example.test", lab.Internet)
		}
		lab.DNS.SetRecord(t, "alias.example.test", lab.Record{Alias: "neighbour.example.test"})
		lab.DNS.Set(t, "six.example.test", lab.Internet6)
		lab.DNS.Set(t, "mixed.example.test", lab.LAN, "203.0.113.99", lab.OtherInternet)
		configure(u, `egress = "listed"`, `allow_egress = ["`+lab.Resolver+`", "`+lab.Private+`"]`,
			`allow_domains = ["App.example.test", "app.example.test:22", "app.example.test:7", "app.example.test:8080", "*.wild.example.test",`,
			`"moving.example.test", "alias.example.test", "six.example.test", "mixed.example.test", "gone.example.test", "inward.example.test"]`)
		u.WriteFile("ca.pem", u.ReadFile(lab.CAFile))
		sb := start(u)

		t.Run("real clients need no proxy settings", func(t *testing.T) {
			sb.with(t).sh(`env | grep -i proxy && exit 1
export SSL_CERT_FILE=$PWD/ca.pem CURL_CA_BUNDLE=$PWD/ca.pem NODE_EXTRA_CA_CERTS=$PWD/ca.pem GIT_SSL_CAINFO=$PWD/ca.pem
`+curl+`https://app.example.test/curl http://app.example.test/plain app.example.test:8080/port deep.a.wild.example.test/wild
`+curl+`alias.example.test/alias six.example.test/six
node -e 'fetch("https://app.example.test/node").then(r => r.text()).then(console.log)'
python3 -c 'import urllib.request; urllib.request.urlopen("https://app.example.test/python")'
git clone -q https://app.example.test/repo.git /tmp/clone; cat /tmp/clone/file`).Expect(0, "content", lab.Internet6+" served six")
			for _, path := range []string{"/curl", "/plain", "/port", "/wild", "/alias", "/node", "/python"} {
				log.must(t, path)
			}
		})

		t.Run("other protocols", func(t *testing.T) {
			s := sb.with(t)
			s.script(converse, "app.example.test", "22", "read", "SSH-2.0-Client\r\n", "read").Expect(0, "SSH-2.0-MockServer", "heard SSH-2.0-Client")
			s.sh("ssh -v -F /dev/null -o BatchMode=yes app.example.test").Expect(255, "remote software version MockServer")
			s.script(converse, "app.example.test", "7", "ping", "read", "pong\n", "read").Expect(0, "ping\npong\n")
			s.script(webSocketClient, "app.example.test", "80", "X-Any: 1").Expect(0, "101", "echo hi")
			s.sh(`head -c 3000000 /dev/zero | tr '\0' x > /tmp/body
` + curl + `--data-binary @/tmp/body app.example.test/sized --next -H 'Transfer-Encoding: chunked' --data-binary @/tmp/body app.example.test/chunked`).Expect(0)
			for _, path := range []string{"/sized", "/chunked"} {
				if _, body := log.find(path); body != strings.Repeat("x", 3000000) {
					t.Errorf("the body of %s arrived with %d bytes", path, len(body))
				}
			}
		})

		t.Run("no other name reaches a resolver", func(t *testing.T) {
			s, marker := sb.with(t), "leak-"+string(u.Variant)
			s.u.Run("python3", "-c", rawDNS, lab.Resolver, "control-"+marker[5:]+".example.test").Expect(0, "rcode3")
			if !lab.DNS.Asked("control-" + marker[5:]) {
				t.Fatal("the resolver's log misses queries")
			}
			s.sh(curl + marker + ".example.test").Expect(curlNoName)
			s.sh(curl + "wild.example.test").Expect(curlNoName)
			s.script(rawDNS, "198.19.64.53", marker+".app.example.test").Expect(0, "rcode3\n")
			s.script(rawDNS, "198.19.64.53", "app.example.test", marker+".example.test").Expect(0, "rcode0\n")
			for _, resolver := range []string{lab.Resolver, lab.Internet, "198.19.65.3", "10.0.2.3"} {
				s.script(rawDNS, resolver, marker+".example.test").Expect(0, "refused\n")
			}
			if lab.DNS.Asked(marker) {
				t.Errorf("a refused name reached the resolver: %v", lab.DNS.Queries())
			}
		})

		t.Run("a name does not allow its neighbours", func(t *testing.T) {
			s := sb.with(t)
			s.u.Run("curl", "-sS", "--connect-to", "::app.example.test", "https://neighbour.example.test/").Expect(0, "served neighbour")
			before := secure.Connections()
			s.sh(curl + "-k --connect-to ::app.example.test https://neighbour.example.test/sni").Expect(curlTLS)
			s.sh(curl + "-k --connect-to ::app.example.test https://" + lab.Internet + "/sni").Expect(curlTLS)
			if secure.Connections() != before {
				t.Error("a connection with the wrong SNI reached the server")
			}
			s.sh(curl + "-H 'Host: neighbour.example.test' app.example.test/host").Expect(curlReset)
			s.sh(curl + "--request-target http://neighbour.example.test/host app.example.test").Expect(curlReset)
			s.sh(curl + lab.Internet + "/address").Expect(curlRefused)
			s.sh("setpriv --reuid 65533 " + curl + lab.Internet + "/address").Expect(curlRefused) // as the router's user
			s.sh("! " + curl + "app.example.test:9090/unlisted-port").Expect(0)
			s.sh(curl + lab.Private + "/range").Expect(0)
			good, bad := get("/first", "app.example.test"), get("/host", "neighbour.example.test")
			for _, port := range []string{"80", "8080"} {
				s.script(converse, "app.example.test", port, good, "read", bad, "read").Expect(0, "served app", "reset")
				upgrade := get("/first", "app.example.test", "Connection: Upgrade", "Upgrade: websocket")
				s.script(converse, "app.example.test", port, upgrade, "read", bad, "read").Expect(0, "served app", "reset")
				s.script(converse, "app.example.test", port, bad[:6], "pause", bad[6:], "read").Expect(0, "reset")
			}
			for _, path := range []string{"/sni", "/host", "/address", "/unlisted-port"} {
				log.never(t, path)
			}
		})

		t.Run("each connection is resolved and judged", func(t *testing.T) {
			s := sb.with(t)
			s.sh(curl+"moving.example.test").Expect(0, lab.Internet+" served")
			lab.DNS.Set(t, "moving.example.test", lab.OtherInternet)
			s.sh(curl+"moving.example.test").Expect(0, lab.OtherInternet+" served")
			s.sh(curl+"mixed.example.test").Expect(0, lab.OtherInternet+" served")
			s.sh(curl + "gone.example.test").Expect(curlReset)
			for _, address := range []string{lab.LAN, lab.LAN6, lab.HostPublic, lab.LinkLocal, "127.0.0.1", "::ffff:" + lab.LAN, "198.19.65.2"} {
				lab.DNS.Set(t, "inward.example.test", address)
				s.sh(curl + "inward.example.test/inward").Expect(curlReset)
			}
			log.never(t, "/inward")
		})

		sb.Wait().Expect(0, `[profiles.net]: allow_domains = ["...", `, `"GET wild.example.test"`, "see: lazaret-launch log")
		u.Launch("log").Expect(0, "neighbour.example.test", "it resolves to "+lab.LAN, "app.example.test:9090", "the name has no address")
	})
}

// The host's resolver is on its loopback, as with systemd-resolved, and changes while the sandbox runs, as with a VPN.
func TestFollowsTheHostsResolver(t *testing.T) {
	lab.World.HTTP(t, ":80", new(recorder))
	lab.DNS.Set(t, "wiki.corp.test", lab.Internet)
	var many []string
	for i := range 100 {
		many = append(many, fmt.Sprintf("203.0.113.%d", i+10))
	}
	lab.DNS.Set(t, "many.corp.test", many...)
	stub := lab.Machine.ListenUDP(t, "127.0.0.53:53")
	go func() {
		for buffer := make([]byte, 4096); ; {
			n, client, err := stub.ReadFrom(buffer)
			if err != nil {
				return
			}
			if upstream, err := net.Dial("udp", lab.At(lab.Resolver, 53)); err == nil {
				_, _ = upstream.Write(buffer[:n])
				n, _ = upstream.Read(buffer)
				_, _ = stub.WriteTo(buffer[:n], client)
				upstream.Close()
			}
		}
	}()
	replace := func(path, content string) {
		old, err := os.ReadFile(path)
		if err == nil {
			err = os.WriteFile(path, []byte(content), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = os.WriteFile(path, old, 0o644) })
	}
	replace("/etc/hosts", "127.0.0.1 localhost\n"+lab.OtherInternet+" pinned.corp.test\n")
	u := lab.New(t, lab.Podman4)
	for _, mode := range []string{"default", "listed"} {
		replace("/etc/resolv.conf", "nameserver 127.0.0.53\nsearch corp.test\n")
		configure(u, `egress = "`+mode+`"`, `allow_domains = ["wiki", "*.corp.test"]`)
		s := start(u)
		s.sh(curl+"wiki pinned.corp.test").Expect(0, lab.Internet+" served wiki", lab.OtherInternet+" served pinned")
		replace("/etc/resolv.conf", "nameserver 127.0.0.54\nnameserver "+lab.Resolver+"\n")
		s.sh(curl+"wiki.corp.test").Expect(0, "served wiki.corp.test")
		if mode == "default" { // an answer too long for UDP, on both sides of the router
			s.python(`import socket; print(len(socket.getaddrinfo("many.corp.test", 80, type=socket.SOCK_STREAM)), "addresses")`).Expect(0, "100 addresses")
		}
		s.Wait().Expect(0)
	}
}
