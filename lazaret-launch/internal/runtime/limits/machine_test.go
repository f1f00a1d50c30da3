package limits

import (
	"fmt"
	"strings"
	"testing"
)

func TestWithoutACgroupTheKeeperNamesTheSandboxThatTakesTheMachine(t *testing.T) {
	if here := readMachine(readFile("/proc/meminfo")); here.Available <= 0 || here.Total < here.Available {
		t.Fatalf("this machine reads as %+v", here)
	}
	look := func(availableKB int, own int64, others ...int64) string {
		machine := readMachine(fmt.Sprintf("MemTotal: 8388608 kB\nMemFree: 1 kB\nMemAvailable: %d kB\n", availableKB))
		return fmt.Sprint(takesMachine(machine, func() int64 { return own }, func() []int64 { return others }))
	}
	if got := look(200<<10, 5<<30, 1<<30); !strings.HasPrefix(got, "out of memory: it had taken 5") {
		t.Errorf("the largest sandbox on a full machine: %s", got)
	}
	for _, got := range []string{look(3<<20, 5<<30), look(200<<10, 1<<30, 5<<30)} {
		if got != "<nil>" {
			t.Errorf("with room, or beside a larger one: %s", got)
		}
	}
}
