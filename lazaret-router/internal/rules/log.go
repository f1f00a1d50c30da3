package rules

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"sync"
	"syscall"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// From linux/netfilter/nfnetlink_log.h.
const (
	msgPacket   = unix.NFNL_SUBSYS_ULOG << 8
	msgConfig   = unix.NFNL_SUBSYS_ULOG<<8 | 1
	attrCommand = 1
	attrMode    = 2
	attrPayload = 9
	commandBind = 1
	copyPacket  = 2
	headerSize  = 4 // struct nfgenmsg
)

const (
	logGroup  = 1
	copyBytes = 64 // the longest IPv4 header, and the ports
)

// Packet describes one that the table refused.
type Packet struct {
	To  netip.AddrPort
	UDP bool
}

// Log receives the kernel's reports of refused packets. Reading it needs no capability.
type Log struct {
	socket  syscall.RawConn
	reading sync.Mutex
	buffer  [8 << 10]byte
}

func openLog() (*Log, error) {
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, nil)
	if err != nil {
		return nil, err
	}
	attributes, err := netlink.MarshalAttributes([]netlink.Attribute{
		{Type: attrCommand, Data: []byte{commandBind}},
		{Type: attrMode, Data: append(binary.BigEndian.AppendUint32(nil, copyBytes), copyPacket, 0)},
	})
	if err == nil {
		_, err = conn.Execute(netlink.Message{
			Header: netlink.Header{Type: msgConfig, Flags: netlink.Request | netlink.Acknowledge},
			Data:   append([]byte{unix.AF_UNSPEC, unix.NFNETLINK_V0, 0, logGroup}, attributes...),
		})
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	socket, err := conn.SyscallConn()
	return &Log{socket: socket}, err
}

// Watch calls refused for each TCP or UDP packet, for the life of the process.
func (l *Log) Watch(refused func(Packet)) {
	_ = l.socket.Read(func(fd uintptr) bool { l.drain(fd, refused); return false })
}

// Flush returns when refused has been called for every packet so far.
func (l *Log) Flush(refused func(Packet)) {
	_ = l.socket.Control(func(fd uintptr) { l.drain(fd, refused) })
}

func (l *Log) drain(fd uintptr, refused func(Packet)) {
	l.reading.Lock()
	defer l.reading.Unlock()
	for {
		n, err := unix.Read(int(fd), l.buffer[:])
		if errors.Is(err, unix.ENOBUFS) || errors.Is(err, unix.EINTR) {
			continue // ENOBUFS: some reports were lost
		} else if err != nil {
			return
		}
		messages, _ := syscall.ParseNetlinkMessage(l.buffer[:n])
		for _, message := range messages {
			if message.Header.Type != msgPacket || len(message.Data) < headerSize {
				continue
			}
			attributes, _ := netlink.UnmarshalAttributes(message.Data[headerSize:])
			for _, attribute := range attributes {
				if packet, ok := parsePacket(attribute.Data); ok && attribute.Type == attrPayload {
					refused(packet)
				}
			}
		}
	}
}

// parsePacket reads the destination from the start of an IP packet.
func parsePacket(ip []byte) (Packet, bool) {
	var addr netip.Addr
	var protocol byte
	var transport int
	switch {
	case len(ip) >= 20 && ip[0]>>4 == 4:
		addr, protocol, transport = netip.AddrFrom4([4]byte(ip[16:20])), ip[9], int(ip[0]&0xf)*4
	case len(ip) >= 40 && ip[0]>>4 == 6:
		addr, protocol, transport = netip.AddrFrom16([16]byte(ip[24:40])), ip[6], 40
	}
	if protocol != unix.IPPROTO_TCP && protocol != unix.IPPROTO_UDP || len(ip) < transport+4 {
		return Packet{}, false
	}
	port := binary.BigEndian.Uint16(ip[transport+2:])
	return Packet{To: netip.AddrPortFrom(addr, port), UDP: protocol == unix.IPPROTO_UDP}, true
}
