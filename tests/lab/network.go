package lab

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Addresses of the machine.
const (
	Host        = "192.168.77.2"
	Host6       = "fd77::2"
	HostPublic  = "198.51.100.2" // the machine's own, yet outside every private range
	HostPublic6 = "2001:db8:77::2"
)

// Addresses of the world. All are mocks: the public ones come from the ranges reserved for documentation.
const (
	Resolver       = "192.168.77.1" // also the default gateway, as in a home network
	Gateway6       = "fd77::1"
	LAN            = "192.168.77.10" // on the machine's link
	LAN6           = "fd77::10"
	OtherLAN       = "192.168.77.11"
	Private        = "10.77.0.10" // behind the gateway
	Private6       = "fd78::10"
	Shared         = "100.64.77.10"
	LinkLocal      = "169.254.77.1"
	Internet       = "203.0.113.10"
	Internet6      = "2001:db8:1::10"
	OtherInternet  = "203.0.113.20"
	OtherInternet6 = "2001:db8:1::20"
)

// Namespace is one of the lab's two network namespaces, by its path.
type Namespace string

const (
	// Machine is the developer's machine. Tests, and the programs that they run, are in it.
	Machine Namespace = "/run/machine.net"
	// World is everything else.
	World Namespace = "/run/world.net"
)

// connect lays the network out, and starts the services that every test shares.
func connect() error {
	if _, err := os.Stat(string(World)); err == nil {
		return nil // a test started its own binary again
	}
	const script = `set -e
touch $MACHINE $WORLD
mount --bind /proc/self/ns/net $MACHINE
unshare --net mount --bind /proc/self/ns/net $WORLD
echo 0 > /proc/sys/net/ipv6/conf/default/accept_dad
nsenter --net=$WORLD sh -c 'echo 0 > /proc/sys/net/ipv6/conf/default/accept_dad'
ip link add eth0 type veth peer name eth0 netns $WORLD
printf %s "$1" | nsenter --net=$WORLD ip -batch -
printf %s "$2" | ip -batch -`
	world := configure(Resolver+"/24", LAN+"/24", OtherLAN+"/24", Gateway6+"/64", LAN6+"/64")
	for _, address := range []string{Private, Private6, Shared, LinkLocal, Internet, Internet6, OtherInternet, OtherInternet6} {
		world += "address add " + address + " dev lo\n"
	}
	world += fmt.Sprintf("route add %s via %s\nroute add %s via %s\n", HostPublic, Host, HostPublic6, Host6)
	machine := configure(Host+"/24", HostPublic+"/32", Host6+"/64", HostPublic6+"/128") +
		fmt.Sprintf("route add default via %s\nroute add default via %s\n", Resolver, Gateway6)
	cmd := exec.Command("sh", "-c", script, "sh", world, machine)
	cmd.Env = []string{"PATH=" + systemPath, "MACHINE=" + string(Machine), "WORLD=" + string(World)}
	if err := quietly(cmd); err != nil {
		return err
	}
	return errors.Join(DNS.start(), makeAuthority())
}

func configure(addresses ...string) string {
	return "link set lo up\nlink set eth0 up\naddress add " + strings.Join(addresses, " dev eth0\naddress add ") + " dev eth0\n"
}

// Do calls f on a thread inside the namespace. Sockets and processes that f itself makes belong there.
func (n Namespace) Do(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if err := n.enter(); err != nil {
			done <- err
			return
		}
		defer func() {
			if err := Machine.enter(); err != nil {
				panic(err)
			}
		}()
		done <- f()
	}()
	return <-done
}

func (n Namespace) enter() error {
	f, err := os.Open(string(n))
	if err != nil {
		return fmt.Errorf("not in a lab (call lab.Main from TestMain): %w", err)
	}
	defer f.Close()
	return unix.Setns(int(f.Fd()), unix.CLONE_NEWNET)
}

// At joins an address and a port.
func At(address string, port int) string { return net.JoinHostPort(address, fmt.Sprint(port)) }

// Listen listens on TCP until the test ends. ":80" covers every address of the namespace, in both families.
func (n Namespace) Listen(t testing.TB, address string) net.Listener {
	t.Helper()
	var listener net.Listener
	check(t, n.Do(func() (err error) { listener, err = net.Listen("tcp", address); return err }))
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// ListenUDP listens on UDP until the test ends.
func (n Namespace) ListenUDP(t testing.TB, address string) net.PacketConn {
	t.Helper()
	var conn net.PacketConn
	check(t, n.Do(func() (err error) { conn, err = net.ListenPacket("udp", address); return err }))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Server is a mock web server.
type Server struct {
	Addr        netip.AddrPort
	connections atomic.Int64
}

// Connections counts the connections accepted so far.
func (s *Server) Connections() int { return int(s.connections.Load()) }

// HTTP serves handler until the test ends.
func (n Namespace) HTTP(t testing.TB, address string, handler http.Handler) *Server {
	t.Helper()
	return n.serve(t, address, &http.Server{Handler: handler})
}

// HTTPS serves handler, over HTTP/1.1 and HTTP/2, with a certificate from the lab's CA for whatever name is asked.
func (n Namespace) HTTPS(t testing.TB, address string, handler http.Handler) *Server {
	t.Helper()
	return n.serve(t, address, &http.Server{Handler: handler, TLSConfig: TLSConfig()})
}

func (n Namespace) serve(t testing.TB, address string, web *http.Server) *Server {
	t.Helper()
	listener := n.Listen(t, address)
	server := &Server{Addr: netip.MustParseAddrPort(listener.Addr().String())}
	web.ReadHeaderTimeout = time.Minute
	web.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			server.connections.Add(1)
		}
	}
	if web.TLSConfig != nil {
		go func() { _ = web.ServeTLS(listener, "", "") }()
	} else {
		go func() { _ = web.Serve(listener) }()
	}
	t.Cleanup(func() { _ = web.Close() })
	return server
}

// Text answers every request with body.
func Text(body string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
}
