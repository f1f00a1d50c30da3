package network

import (
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"lazaret/internal/proto/routerkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/internal/version"
	"lazaret/policy/egress"
	"lazaret/tests/egressmodel"
	"lazaret/tests/lab"
)

func init() {
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "40") // the command line overrides these
}

// TestKernelRulesMatchTheModel runs the router alone, in a namespace whose link ends at this test, and compares the
// packets that cross with the model. The router is dead by then, which shows that the rules do not need it.
func TestKernelRulesMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		config := egressmodel.Config(t)
		if err := inNewNamespace(func() error { return compareWithKernel(config) }); err != nil {
			t.Fatal(err)
		}
	})
}

func TestKernelTakesThousandsOfRanges(t *testing.T) {
	config := egress.Config{Mode: egress.Default}
	for i := range 3000 {
		config.Allow = append(config.Allow, netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 77, byte(i / 100), byte(i % 100 * 2)}), 32))
	}
	if err := inNewNamespace(func() error { return compareWithKernel(config) }); err != nil {
		t.Fatal(err)
	}
}

// inNewNamespace runs f on a thread that ends with it.
func inNewNamespace(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() { // the main thread never ends
			defer runtime.UnlockOSThread()
			done <- inNewNamespace(f)
		} else if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			done <- err
		} else {
			done <- f()
		}
	}()
	return <-done
}

func compareWithKernel(config egress.Config) error {
	tap, err := openTap()
	if err != nil {
		return err
	}
	defer unix.Close(tap)
	if err := installRules(config); err != nil {
		return err
	}
	link, err := netlink.LinkByName(routerkeeper.Interface)
	if err != nil {
		return err
	}
	for _, gateway := range []netip.Addr{egress.Gateway4, egress.Gateway6} {
		neighbour := &netlink.Neigh{LinkIndex: link.Attrs().Index, IP: gateway.AsSlice(), State: netlink.NUD_PERMANENT, HardwareAddr: []byte{2, 0, 0, 0, 0, 1}}
		if err := netlink.NeighSet(neighbour); err != nil {
			return err
		}
	}
	peer, err := plugPeer()
	if err != nil {
		return err
	}
	defer peer.Close()
	fromPeer := func(what string, kind, port int, want func(netip.Addr) bool) error {
		return within(peer, func() error { return compare(tap, what, 0, kind, port, want) })
	}
	direct := func(addr netip.Addr) bool { return egressmodel.Direct(config, addr) }
	byName := func(addr netip.Addr) bool { return egressmodel.ByName(config, addr) }
	err = errors.Join(
		fromPeer("the sandbox's TCP", unix.SOCK_STREAM, 1001, direct),
		fromPeer("the sandbox's UDP", unix.SOCK_DGRAM, 1002, direct),
		compare(tap, "the router's TCP", routerkeeper.UID, unix.SOCK_STREAM, 1003, byName),
		compare(tap, "the router's UDP", routerkeeper.UID, unix.SOCK_DGRAM, 1004, direct),
		fromPeer("DNS", unix.SOCK_DGRAM, 53, func(addr netip.Addr) bool { return direct(addr) && config.Mode == egress.Default }))
	if err != nil {
		return err
	}
	tables := new(nftables.Conn)
	tables.FlushRuleset()
	return errors.Join(tables.Flush(), fromPeer("the routes alone", unix.SOCK_STREAM, 1005, func(addr netip.Addr) bool {
		return byName(addr) || config.Mode != egress.None && (addr == egress.Gateway4 || addr == egress.Gateway6)
	}))
}

// plugPeer gives this thread's namespace the sandbox's veth, and returns the namespace at its other end.
func plugPeer() (peer *os.File, err error) {
	err = inNewNamespace(func() (err error) {
		peer, err = os.Open("/proc/thread-self/ns/net")
		return err
	})
	if err != nil {
		return nil, err
	}
	const mac = " address 02:00:00:00:00:01 "
	ip := func(commands string) error {
		cmd := exec.Command("ip", "-batch", "-")
		cmd.Stdin, cmd.Stderr, cmd.ExtraFiles = strings.NewReader(commands), os.Stderr, []*os.File{peer}
		return cmd.Run()
	}
	here := "link add peer0 index 1000" + mac + "type veth peer eth0" + mac + "netns /proc/self/fd/3\nlink set peer0 arp off up\n"
	there := "link set eth0 arp off up\n"
	for hub, own := range map[netip.Addr]netip.Addr{egress.Hub4: egress.Peer4(0), egress.Hub6: egress.Peer6(0)} {
		here += fmt.Sprintf("address add %s dev peer0\nroute add %s dev peer0\n", hub, own)
		there += fmt.Sprintf("address add %s dev eth0\nroute add default via %s dev eth0 onlink\n", own, hub)
	}
	return peer, errors.Join(
		os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0),
		os.WriteFile("/proc/sys/net/ipv6/conf/all/forwarding", []byte("1"), 0),
		ip(here), within(peer, func() error { return ip(there) }))
}

func within(netns *os.File, f func() error) error {
	return inNewNamespace(func() error {
		if err := unix.Setns(int(netns.Fd()), unix.CLONE_NEWNET); err != nil {
			return err
		}
		return f()
	})
}

func openTap() (int, error) {
	tap, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	request, _ := unix.NewIfreq(routerkeeper.Interface)
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
	return tap, unix.IoctlIfreq(tap, unix.TUNSETIFF, request)
}

func installRules(config egress.Config) error {
	ours, theirs, err := wire.Pair()
	if err != nil {
		return err
	}
	channel, err := wire.FromFile[routerkeeper.ToKeeper, routerkeeper.ToRouter](ours, routerkeeper.MaxToKeeper)
	if err != nil {
		return err
	}
	defer channel.Close()
	router := exec.Command(lab.Bin+"/lazaret-router", "serve")
	router.ExtraFiles, router.Stderr = []*os.File{theirs}, os.Stderr
	router.SysProcAttr = &syscall.SysProcAttr{
		Credential: &syscall.Credential{Uid: routerkeeper.UID, Gid: routerkeeper.UID}, AmbientCaps: []uintptr{unix.CAP_NET_ADMIN},
	}
	if err := errors.Join(router.Start(), theirs.Close()); err != nil {
		return err
	}
	defer func() { _, _ = router.Process.Kill(), router.Wait() }()
	if err := channel.Send(routerkeeper.ToRouter{Setup: &routerkeeper.Setup{Version: version.Version, Egress: config, IPv6: true}}); err != nil {
		return err
	}
	if first, err := channel.Recv(); err != nil || first.Ready == nil {
		return errors.Join(err, errors.New("the router failed: "+first.Failed))
	}
	return nil
}

// compare sends one packet to each probe, as uid, and reads which of them come out of the tap.
func compare(tap int, what string, uid, kind, port int, want func(netip.Addr) bool) error {
	missing := map[netip.Addr]bool{}
	_ = unix.Setfsuid(uid) // a socket belongs to this user
	defer func() { _ = unix.Setfsuid(0) }()
	for _, addr := range egressmodel.Probes() {
		if addr.IsMulticast() { // it has no connections, and the kernel routes it by itself
			continue
		}
		family, to := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: addr.As16(), Port: port})
		if addr.Is4() {
			family, to = unix.AF_INET, &unix.SockaddrInet4{Addr: addr.As4(), Port: port}
		}
		socket, err := unix.Socket(family, kind|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		_ = unix.Connect(socket, to)
		_, _ = unix.Write(socket, []byte{0})
		_ = unix.Close(socket)
		if want(addr) {
			missing[addr] = true
		}
	}
	for frame := make([]byte, 256); ; {
		if _, err := unix.Read(tap, frame); errors.Is(err, unix.EAGAIN) {
			if len(missing) == 0 {
				return nil
			} else if n, err := unix.Poll([]unix.PollFd{{Fd: int32(tap), Events: unix.POLLIN}}, 10_000); n == 0 && err == nil {
				return fmt.Errorf("%s did not reach %v", what, missing)
			}
			continue
		} else if err != nil {
			return err
		}
		ip := frame[14:]
		addr, transport := netip.AddrFrom4([4]byte(ip[16:20])), ip[20:]
		if ip[0]>>4 == 6 {
			addr, transport = netip.AddrFrom16([16]byte(ip[24:40])), ip[40:]
		}
		discovery := ip[0]>>4 == 0 || ip[0]>>4 == 6 && ip[6] != unix.IPPROTO_TCP && ip[6] != unix.IPPROTO_UDP
		if discovery || int(binary.BigEndian.Uint16(transport[2:])) != port {
			continue
		} else if !want(addr) {
			return fmt.Errorf("%s reached %s", what, addr)
		}
		delete(missing, addr)
	}
}
