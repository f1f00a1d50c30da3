package escalation_test

import (
	"bufio"
	"fmt"
	"slices"
	"testing"

	"lazaret/tests/lab"
)

// stopwatch runs inside, so that entering the sandbox is in neither figure. For each line it times both commands.
const stopwatch = `
import os, sys, time
def ms(*args):
    start = time.perf_counter()
    pid = os.posix_spawn("/run/lazaret/escalate", ["lazaret-escalate", *args], os.environ,
                         file_actions=[(os.POSIX_SPAWN_OPEN, 1, "/dev/null", os.O_WRONLY, 0)])
    assert os.waitpid(pid, 0)[1] == 0
    return (time.perf_counter() - start) * 1000
for line in sys.stdin:
    print(ms("--version"), ms("--", "true"), flush=True)
    time.sleep(0.1)  # within the sandbox's budget of requests
`

// BenchmarkAutomaticCommand compares the round trip of an automatic host command, with its audit records, to merely
// starting the client. The target is for extra-ms: at most 15.
func BenchmarkAutomaticCommand(b *testing.B) {
	u := lab.New(b, lab.Podman4)
	u.Config("escalation.auto_approve_exact = ['true']")
	startApprover(u)
	cmd := u.Command("lazaret-launch", "shell", "--", "python3", "-c", stopwatch)
	in, err := cmd.StdinPipe()
	must(b, err)
	out, err := cmd.StdoutPipe()
	must(b, err)
	must(b, cmd.Start())
	lines := bufio.NewReader(out)
	var versions, commands []float64
	for range 200 * b.N {
		var version, command float64
		fmt.Fprintln(in)
		_, err := fmt.Fscanln(lines, &version, &command)
		must(b, err)
		versions, commands = append(versions, version), append(commands, command)
	}
	must(b, in.Close())
	must(b, cmd.Wait())
	median := func(all []float64) float64 { return slices.Sorted(slices.Values(all))[len(all)/2] }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(versions), "version-ms")
	b.ReportMetric(median(commands), "command-ms")
	b.ReportMetric(median(commands)-median(versions), "extra-ms")
}
