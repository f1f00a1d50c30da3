package sandboxinit

import (
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// listeners returns the address of each TCP socket that listens.
func listeners() []netip.AddrPort {
	const local, state, listen = 1, 3, "0A" // see proc_net(5)
	var found []netip.AddrPort
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table) // no table, no sockets
		for line := range strings.Lines(string(text)) {
			fields := strings.Fields(line)
			if len(fields) > state && fields[state] == listen {
				found = append(found, parseEnd(fields[local]))
			}
		}
	}
	return found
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
