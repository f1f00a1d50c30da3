package liveness

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

func connection(t *testing.T) (socket int, local netip.AddrPort) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	socket, _ = unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	t.Cleanup(func() { _ = unix.Close(socket) })
	local = netip.MustParseAddrPort(listener.Addr().String())
	if err := unix.Connect(socket, &unix.SockaddrInet4{Addr: local.Addr().As4(), Port: int(local.Port())}); err != nil {
		t.Fatal(err)
	}
	return socket, local
}

func timeout(socket int) time.Duration {
	value, _ := unix.GetsockoptInt(socket, unix.SOL_TCP, unix.TCP_USER_TIMEOUT)
	return time.Duration(value) * time.Millisecond
}

func TestConnectionsAreProbedOnlyForAWhileAfterAChange(t *testing.T) {
	socket, _ := connection(t)
	own := func() []int { return []int{os.Getpid()} }
	for want, isRemote := range map[time.Duration]func(netip.Addr) bool{
		verdict: func(netip.Addr) bool { return true }, 0: leavesTheMachine,
	} {
		synctest.Test(t, func(t *testing.T) {
			changes := make(chan struct{})
			go probe(t.Context(), changes, own, isRemote)
			for range 2 { // the second comes while the probing lasts
				changes <- struct{}{}
				time.Sleep(verdict)
				if got := timeout(socket); got != want {
					t.Errorf("after a change, the time-out is %v", got)
				}
			}
			time.Sleep(probing)
			synctest.Wait()
			if keepalive, _ := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_KEEPALIVE); timeout(socket) != 0 || keepalive != 0 {
				t.Error("the probing goes on")
			}
		})
	}
}

// jumping is a timer that is cancelled so many times, and then is the real one.
type jumping struct {
	*os.File
	jumps int
}

func (j *jumping) Read(p []byte) (int, error) {
	if j.jumps--; j.jumps >= 0 {
		return 0, &os.PathError{Err: unix.ECANCELED}
	}
	return j.File.Read(p)
}

func TestEachJumpOfTheClockIsAChange(t *testing.T) {
	timer, err := clockTimer()
	if err != nil {
		t.Fatal(err)
	}
	defer timer.Close()
	// The kernel says which flags it took: absolute, and cancelled by a jump.
	if info, _ := os.ReadFile(fmt.Sprint("/proc/self/fdinfo/", timer.Fd())); !strings.Contains(string(info), "settime flags: 03") {
		t.Errorf("the timer is:\n%s", info)
	}
	_ = timer.Close()
	signals := 0
	if followClock(&jumping{timer, 2}, func() { signals++ }); signals != 2 {
		t.Errorf("%d signals", signals)
	}
}

func TestAReportOfAnUnchangedLinkIsNoChange(t *testing.T) {
	reader, writer, _ := os.Pipe()
	defer reader.Close()
	for _, m := range [][2]uint32{{unix.RTM_NEWLINK, 0}, {unix.RTM_NEWLINK, unix.IFF_UP}, {unix.RTM_DELADDR, 0}} {
		message := make([]byte, unix.SizeofNlMsghdr+unix.SizeofIfInfomsg)
		binary.NativeEndian.PutUint16(message[4:], uint16(m[0]))
		binary.NativeEndian.PutUint32(message[len(message)-4:], m[1])
		_, _ = writer.Write(message)
	}
	_ = writer.Close()
	signals := 0
	if followRoutes(reader, func() { signals++ }); signals != 2 {
		t.Errorf("%d signals", signals)
	}
}

// tests/network shows that gVisor answers these. It does not look at their checksums today.
func TestASYNIsWellFormed(t *testing.T) {
	packet := syn(netip.MustParseAddrPort("203.0.113.10:7200"), netip.MustParseAddrPort("198.19.66.2:40000"))
	pseudo := slices.Concat(packet[12:20], []byte{0, unix.IPPROTO_TCP, 0, 20}, packet[20:])
	if len(packet) != 40 || checksum(packet[:20]) != 0 || checksum(pseudo) != 0 {
		t.Errorf("got %x", packet)
	}
	if got := checksum([]byte{0, 1, 0xf2, 3, 0xf4, 0xf5, 0xf6, 0xf7}); got != ^uint16(0xddf2) { // from RFC 1071
		t.Errorf("the checksum is %x", got)
	}
}
