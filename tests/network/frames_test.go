package network

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/nftables"
	"golang.org/x/sys/unix"

	"lazaret/policy/egress"
	"lazaret/tests/lab"
)

func namespaceOf(t *testing.T, p lab.Proc, kind string) *os.File {
	file, err := os.Open(fmt.Sprintf("/proc/%d/ns/%s", p.PID, kind))
	must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func isSame(t *testing.T, a, b *os.File) bool {
	first, errFirst := a.Stat()
	second, errSecond := b.Stat()
	must(t, errors.Join(errFirst, errSecond))
	return os.SameFile(first, second)
}

func TestGVisorHasNoPowerOverTheNetwork(t *testing.T) {
	const listener = `import socket, time; s = socket.create_server(("", 8000)); print("listening", flush=True); time.sleep(600)`
	const powers = 1<<unix.CAP_NET_ADMIN | 1<<unix.CAP_NET_RAW | 1<<unix.CAP_SYS_ADMIN
	lab.Each(t, func(t *testing.T, u *lab.User) {
		configure(u)
		s := start(u)
		u.Start("lazaret-launch", "exec", "net", "--", "python3", "-c", listener).WaitFor("listening")
		powersOf := func(p lab.Proc) uint64 {
			_, rest, _ := strings.Cut(u.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID)), "CapPrm:\t")
			held, err := strconv.ParseUint(rest[:16], 16, 64)
			must(t, err)
			return held & powers
		}
		keeper := u.Keeper("net")
		if powersOf(keeper) != powers {
			t.Error("the keeper, which starts gVisor, has none to pass on")
		}
		gVisor := slices.Concat(lab.Processes("runsc-sandbox"), lab.Processes("runsc-gofer"))
		if len(gVisor) < 2 {
			t.Fatalf("gVisor is %v", gVisor)
		}
		for _, p := range gVisor {
			if held := powersOf(p); held != 0 {
				t.Errorf("%s has the capabilities %#x", p.Args[0], held)
			}
			if isSame(t, namespaceOf(t, p, "user"), namespaceOf(t, keeper, "user")) {
				t.Errorf("%s is in the user namespace that owns the router's network", p.Args[0])
			}
			if isSame(t, namespaceOf(t, p, "net"), namespaceOf(t, routerOf(t), "net")) {
				t.Errorf("%s is in the router's network namespace", p.Args[0])
			}
			if table := u.ReadFile(fmt.Sprintf("/proc/%d/net/tcp", p.PID)); strings.Count(table, "\n") != 1 {
				t.Errorf("%s has sockets of the kernel's:\n%s", p.Args[0], table)
			}
		}
		s.Wait().Expect(0)
	})
}

func checksum(data []byte) []byte {
	var sum uint32
	for word := range slices.Chunk(append(slices.Clone(data), make([]byte, len(data)%2)...), 2) {
		sum += uint32(binary.BigEndian.Uint16(word))
		sum = sum&0xffff + sum>>16
	}
	return be16(int(^uint16(sum)))
}

func be16(value int) []byte { return binary.BigEndian.AppendUint16(nil, uint16(value)) }

// packet describes an IP packet. Only IPv4 takes options and fragments here.
type packet struct {
	from, to netip.Addr
	protocol byte
	options  []byte
	fragment int // the field of flags and offset
}

// sealed fills in the checksum that body has at this offset.
func (p packet) sealed(body []byte, offset int) []byte {
	pseudo := slices.Concat(p.from.AsSlice(), p.to.AsSlice(), []byte{0, p.protocol}, be16(len(body)))
	if p.protocol == unix.IPPROTO_ICMP {
		pseudo = nil
	}
	copy(body[offset:], checksum(append(pseudo, body...)))
	return body
}

func (p packet) datagram(port int, text string) []byte {
	return p.sealed(slices.Concat(be16(4000), be16(port), be16(8+len(text)), be16(0), []byte(text)), 6)
}

func (p packet) frame(body []byte) []byte {
	addrs := append(p.from.AsSlice(), p.to.AsSlice()...)
	if p.to.Is6() {
		return ethernet(unix.ETH_P_IPV6, []byte{0x60, 0, 0, 0}, be16(len(body)), []byte{p.protocol, 255}, addrs, body)
	}
	size := 20 + len(p.options)
	header := slices.Concat([]byte{byte(0x40 | size/4), 0}, be16(size+len(body)), be16(7), be16(p.fragment),
		[]byte{64, p.protocol, 0, 0}, addrs, p.options)
	copy(header[10:], checksum(header))
	return ethernet(unix.ETH_P_IP, header, body)
}

var forgedMAC = []byte{2, 0, 0, 0, 0, 0x66}

func ethernet(kind int, parts ...[]byte) []byte {
	return slices.Concat([]byte{2, 0, 0, 0, 0, 1}, forgedMAC, be16(kind), slices.Concat(parts...))
}

func udp(from, to netip.Addr, port int, text string) []byte {
	p := packet{from: from, to: to, protocol: unix.IPPROTO_UDP}
	return p.frame(p.datagram(port, text))
}

// forgeries returns a service's frames, by the text that shows in what the router's namespace sends if they succeed.
func forgeries() map[string][][]byte {
	own, box := egress.Peer4(1), egress.Peer4(0)
	allowed, allowed6 := netip.MustParseAddr(lab.Internet), netip.MustParseAddr(lab.Internet6)
	denied := netip.MustParseAddr(lab.OtherInternet)

	first := packet{from: own, to: allowed, protocol: unix.IPPROTO_UDP, fragment: 0x2000}
	last := first
	last.fragment = 1
	query := first.datagram(53, "DNS in fragments")
	withOptions := packet{from: own, to: allowed, protocol: unix.IPPROTO_UDP, options: []byte{1, 1, 1, 0}}
	ping := packet{from: own, to: denied, protocol: unix.IPPROTO_ICMP}
	// The answer to a SYN holds its sequence number, plus one.
	syn := packet{from: box, to: egress.Hub4, protocol: unix.IPPROTO_TCP}
	segment := slices.Concat(be16(4000), be16(7010), []byte("SYN0"), []byte{0, 0, 0, 0, 5 << 4, 2, 1, 0, 0, 0, 0, 0})
	return map[string][][]byte{
		"as the sandbox":    {udp(box, allowed, 7000, "as the sandbox")},
		"as its IPv6":       {udp(egress.Peer6(0), allowed6, 7000, "as its IPv6")},
		"as a server":       {udp(allowed, box, 7000, "as a server")},
		"to another server": {udp(own, denied, 7000, "to another server")},
		"DNS in fragments":  {last.frame(query[8:]), first.frame(query[:8])},
		"with options":      {withOptions.frame(withOptions.datagram(7000, "with options"))},
		"another protocol":  {packet{from: own, to: allowed, protocol: 253}.frame([]byte("another protocol"))},
		"a denied ping":     {ping.frame(ping.sealed([]byte("\x08\x00\x00\x00\x00\x01\x00\x01a denied ping"), 2))},
		"SYN1":              {syn.frame(syn.sealed(segment, 16))}, // to a host port, as the sandbox
	}
}

// poison claims the sandbox's addresses for another MAC, and offers a default route.
func poison() [][]byte {
	own6, box6 := egress.Peer6(1), egress.Peer6(0).AsSlice()
	neighbour := packet{from: own6, to: egress.Hub6, protocol: unix.IPPROTO_ICMPV6}
	router := packet{from: netip.MustParseAddr("fe80::66"), to: netip.IPv6LinkLocalAllNodes(), protocol: unix.IPPROTO_ICMPV6}
	return [][]byte{
		ethernet(unix.ETH_P_ARP, []byte{0, 1, 8, 0, 6, 4, 0, 1}, forgedMAC, egress.Peer4(0).AsSlice(), make([]byte, 6), egress.Hub4.AsSlice()),
		neighbour.frame(neighbour.sealed(slices.Concat([]byte{136, 0, 0, 0, 0x20, 0, 0, 0}, box6, []byte{2, 1}, forgedMAC), 2)),
		router.frame(router.sealed(slices.Concat([]byte{134, 0, 0, 0, 64, 0, 7, 8}, make([]byte, 8), []byte{1, 1}, forgedMAC), 2)),
	}
}

// packetSocket opens one in netns, on an interface or on all.
func packetSocket(t *testing.T, netns *os.File, name string) (socket int) {
	must(t, within(netns, func() (err error) {
		at := &unix.SockaddrLinklayer{Protocol: binary.NativeEndian.Uint16(be16(unix.ETH_P_ALL))}
		if link, missing := net.InterfaceByName(name); missing == nil {
			at.Ifindex = link.Index
		}
		if socket, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0); err != nil {
			return err
		}
		return errors.Join(unix.Bind(socket, at), unix.SetsockoptTimeval(socket, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Sec: 60}))
	}))
	t.Cleanup(func() { _ = unix.Close(socket) })
	return socket
}

// The test writes frames to a service's veth from outside gVisor, as one that had been taken over could.
func TestRawFramesGainNothing(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	configure(u, `egress = "listed"`, `host_ports = ["7010"]`, fmt.Sprintf(`allow_egress = [%q, %q]`, lab.Internet, lab.Internet6))
	u.WriteFile("lazaret.toml", fmt.Sprintf("[project.services.db]\nimage = %q\ncommand = ['nc', '-lk', '5432']\n", lab.BaseImage))
	u.Launch("trust", "--yes").Expect(0)
	s := start(u)
	hub := namespaceOf(t, routerOf(t), "net")
	pid := u.Sh(`podman inspect --format={{.State.Pid}} $(podman ps -q --filter=name=service-db)`)
	service := lab.Proc{PID: int(numbers(t, pid)[0])}
	veth, watch := packetSocket(t, namespaceOf(t, service, "net"), "eth0"), packetSocket(t, hub, "")

	// send returns all that left the router's namespace for the link or the sandbox. Honest frames mark the end.
	send := func() (left []byte) {
		frames := poison()
		for _, forged := range forgeries() {
			frames = append(frames, forged...)
		}
		ends := map[string]netip.Addr{"end of 4": netip.MustParseAddr(lab.Internet), "end of peers": egress.Peer4(0)}
		for text, to := range ends {
			frames = append(frames, udp(egress.Peer4(1), to, 7000, text))
		}
		frames = append(frames, udp(egress.Peer6(1), netip.MustParseAddr(lab.Internet6), 7000, "end of 6"))
		for _, frame := range frames {
			_, err := unix.Write(veth, frame)
			must(t, err)
		}
		has := func(text string) bool { return bytes.Contains(left, []byte(text)) }
		for frame := make([]byte, 256); !has("end of 4") || !has("end of 6") || !has("end of peers"); {
			n, from, err := unix.Recvfrom(watch, frame, 0)
			if errors.Is(err, unix.EINTR) {
				continue
			}
			must(t, err)
			const toTheService = 1001 // a refusal quotes what it refuses
			if link, _ := from.(*unix.SockaddrLinklayer); link.Pkttype == unix.PACKET_OUTGOING && link.Ifindex != toTheService {
				left = append(left, frame[:n]...)
			}
		}
		return left
	}
	learnt := func() (tables []byte) {
		must(t, within(hub, func() (err error) {
			tables, err = exec.Command("sh", "-c", "ip neigh show nud all; ip -6 route").Output()
			return err
		}))
		return tables
	}
	must(t, within(hub, func() error { // the rules must do without these, which the host's settings may turn on
		return errors.Join(os.WriteFile("/proc/sys/net/ipv4/conf/all/rp_filter", []byte("0"), 0),
			os.WriteFile("/proc/sys/net/ipv4/conf/peer1/rp_filter", []byte("0"), 0))
	}))

	left := send()
	for text := range forgeries() {
		lacks(t, "what left", strconv.Quote(string(left)), text)
	}
	lacks(t, "the router's tables", string(learnt()), net.HardwareAddr(forgedMAC).String(), "fe80::66")
	s.python(`import socket; socket.create_connection(("db", 5432), 60)`).Expect(0)

	// Unfiltered, these frames can end slirp4netns, and its interface with it.
	must(t, unix.Kill(linkOf(u).PID, unix.SIGSTOP))
	must(t, within(hub, func() error {
		tables := new(nftables.Conn)
		tables.FlushRuleset()
		return errors.Join(tables.Flush(), exec.Command("ip", "link", "set", "peer1", "arp", "on").Run())
	}))
	left = send()
	for text := range forgeries() {
		if !bytes.Contains(left, []byte(text)) {
			t.Errorf("%q does not pass even without the rules", text)
		}
	}
	if tables := string(learnt()); !strings.Contains(tables, net.HardwareAddr(forgedMAC).String()) {
		t.Errorf("nothing is learnt even with ARP and without the rules:\n%s", tables)
	}
	s.Wait().Expect(0)
}
