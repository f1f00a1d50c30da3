package runtime

import (
	"os"
	"strconv"
	"strings"
)

// Traffic counts the bytes that the sandbox's network has received so far, on all its interfaces. It is 0 if unknown.
func (g *Guest) Traffic() (total int64) {
	table, _ := os.ReadFile("/proc/" + strconv.Itoa(g.kernel.ID) + "/net/dev")
	for line := range strings.Lines(string(table)) {
		_, counts, _ := strings.Cut(line, ":")
		if fields := strings.Fields(counts); len(fields) > 0 {
			received, _ := strconv.ParseInt(fields[0], 10, 64)
			total += received
		}
	}
	return total
}
