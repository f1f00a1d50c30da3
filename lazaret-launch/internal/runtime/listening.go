package runtime

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Listening returns the TCP ports on which programs in the container listen.
// With the host's network stack, each of their sockets is a descriptor of gVisor's process.
func (g *Guest) Listening() []uint16 { return listeningPorts(g.kernel.ID) }

func listeningPorts(pid int) []uint16 {
	var ports []uint16
	for _, socket := range socketsOf(pid) {
		if socket.listens {
			ports = append(ports, socket.local.Port())
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// Connects reports whether a program in the container holds the client's end of this TCP connection.
func (g *Guest) Connects(client, server netip.AddrPort) bool {
	return slices.Contains(socketsOf(g.kernel.ID), socket{local: client, remote: server})
}

type socket struct {
	local, remote netip.AddrPort
	listens       bool
}

// socketsOf lists the TCP sockets that a process holds.
func socketsOf(pid int) []socket {
	top := fmt.Sprintf("/proc/%d/", pid)
	held := map[string]bool{}
	descriptors, _ := os.ReadDir(top + "fd") // a process that has ended holds nothing
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(top + "fd/" + descriptor.Name())
		held[target] = true
	}
	var sockets []socket
	for _, table := range []string{"net/tcp", "net/tcp6"} {
		text, _ := os.ReadFile(top + table)
		for line := range strings.Lines(string(text)) {
			const local, remote, state, inode, listen = 1, 2, 3, 9, "0A"
			fields := strings.Fields(line)
			if len(fields) > inode && held["socket:["+fields[inode]+"]"] {
				found := socket{parseEnd(fields[local]), parseEnd(fields[remote]), fields[state] == listen}
				sockets = append(sockets, found)
			}
		}
	}
	return sockets
}

// parseEnd reads an address that the kernel has printed as 32-bit words, and a port.
func parseEnd(text string) netip.AddrPort {
	words, digits, _ := strings.Cut(text, ":")
	printed, _ := hex.DecodeString(words)
	var bytes []byte
	for word := range slices.Chunk(printed, 4) {
		bytes = binary.NativeEndian.AppendUint32(bytes, binary.BigEndian.Uint32(word))
	}
	addr, _ := netip.AddrFromSlice(bytes)
	port, _ := strconv.ParseUint(digits, 16, 16)
	return netip.AddrPortFrom(addr.Unmap(), uint16(port))
}
