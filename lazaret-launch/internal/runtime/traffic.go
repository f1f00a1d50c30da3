package runtime

import (
	"os"
	"strconv"
	"strings"
)

// Traffic counts the bytes that have crossed the container's veth so far. It is 0 if unknown.
func (g *Guest) Traffic() (total int64) {
	const received, sent = 0, 8 // see proc_net(5)
	table, _ := os.ReadFile("/proc/" + strconv.Itoa(g.kernel.ID) + "/net/dev")
	for line := range strings.Lines(string(table)) {
		_, counts, _ := strings.Cut(line, ":")
		if fields := strings.Fields(counts); len(fields) > sent {
			in, _ := strconv.ParseInt(fields[received], 10, 64)
			out, _ := strconv.ParseInt(fields[sent], 10, 64)
			total += in + out
		}
	}
	return total
}
