package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"lazaret/tests/lab"
)

// field adds up a named number over the files that pattern matches under each process's directory.
func field(processes []lab.Proc, pattern, name string) (sum float64) {
	for _, p := range processes {
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/%s", p.PID, pattern))
		for _, file := range files {
			text, _ := os.ReadFile(file)
			if _, rest, ok := strings.Cut(string(text), "\n"+name+":"); ok {
				value, _ := strconv.ParseFloat(strings.Fields(rest)[0], 64)
				sum += value
			}
		}
	}
	return sum
}

func megabytes(processes []lab.Proc) float64 { return field(processes, "smaps_rollup", "Pss") / 1024 }

func wakeups(processes []lab.Proc) float64 {
	return field(processes, "task/*/status", "voluntary_ctxt_switches")
}

func ownProcesses() (own []lab.Proc) {
	for _, p := range lab.Processes() {
		if strings.HasPrefix(filepath.Base(p.Args[0]), "lazaret-") {
			own = append(own, p)
		}
	}
	return own
}

func BenchmarkIdle(b *testing.B) {
	const window = 20 * time.Second
	u := newUser(b, lab.Podman4)
	u.Launch("debian", "--", "true").Expect(0)
	settle(u)
	detach(u, "debian")
	time.Sleep(5 * time.Second)
	own := ownProcesses()
	if len(own) < 3 {
		b.Fatalf("want at least a keeper, a broker and a router: %v", own)
	}
	once(b, func() {
		before := wakeups(own)
		var earlier []float64
		for i := range own {
			earlier = append(earlier, wakeups(own[i:i+1]))
		}
		time.Sleep(window)
		b.ReportMetric(wakeups(own)-before, "wakeups/20s")
		b.ReportMetric(megabytes(own), "PSS-MB")
		b.ReportMetric(float64(len(own)), "processes")
		for i, p := range own {
			one := own[i : i+1]
			b.Logf("%s: %.1f MB, of which %.1f are not its binary; %.0f wake-ups", filepath.Base(p.Args[0]),
				megabytes(one), field(one, "smaps_rollup", "Pss_Anon")/1024, wakeups(one)-earlier[i])
		}
		b.ReportMetric(0, "ns/op")
	})
}

// BenchmarkMany starts sandboxes one after another, each in a project of its own, and leaves them running.
func BenchmarkMany(b *testing.B) {
	u := newUser(b, lab.Podman4)
	u.Launch("debian", "--", "true").Expect(0)
	settle(u)
	for _, count := range []int{1, 4, 16, 32} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			once(b, func() {
				var total time.Duration
				empty := megabytes(lab.Processes())
				for i := range count {
					project := u.In(u.Path(fmt.Sprintf("~/project-%d", i)))
					project.Sh("git init -q .")
					total += timed(u, project.Command("lazaret-launch", "debian", "--detach", "--", "sleep", "inf"))
				}
				time.Sleep(3 * time.Second)
				b.ReportMetric(total.Seconds()*1000/float64(count), "ms/sandbox")
				b.ReportMetric(megabytes(ownProcesses())/float64(count), "own-MB/sandbox")
				b.ReportMetric((megabytes(lab.Processes())-empty)/float64(count), "all-MB/sandbox")
				b.ReportMetric(0, "ns/op")
				u.Launch("stop", "--all").Expect(0)
			})
		})
	}
}
