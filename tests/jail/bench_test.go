package jail

import (
	"slices"
	"testing"
	"time"
)

// BenchmarkStartToExit takes turns between the commands, so that load falls on all alike, and compares their medians.
// The target is for "quiet" and "seccomp": at most 1.0 rootless, and 1.1 as root.
func BenchmarkStartToExit(b *testing.B) {
	const root = "--root=" + guests
	commands := []struct {
		name string
		argv []string
	}{
		{"bwrap", []string{"bwrap", "--unshare-all", "--ro-bind", guests, "/", "/probe"}},
		{"quiet", []string{"lazaret-jail", root, "--quiet", "--", "/probe"}},
		{"seccomp", []string{"lazaret-jail", root, "--quiet", "--seccomp-enforce", "--", "/probe"}},
		{"recorded", []string{"lazaret-jail", root, "--audit=log", "--seccomp-enforce", "--", "/probe"}},
	}
	for _, account := range []string{"rootless", "root"} {
		b.Run(account, func(b *testing.B) {
			u := login(b, accounts[account])
			times := make([][]time.Duration, len(commands))
			for round := range 1000 * b.N {
				for turn := range commands {
					i := (round + turn) % len(commands)
					cmd := u.Command(commands[i].argv[0], commands[i].argv[1:]...)
					start := time.Now()
					check(b, cmd.Run())
					times[i] = append(times[i], time.Since(start))
				}
			}
			median := func(i int) float64 { return float64(slices.Sorted(slices.Values(times[i]))[len(times[i])/2]) }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(0)/1e6, "bwrap-ms")
			for i := 1; i < len(commands); i++ {
				b.ReportMetric(median(i)/median(0), commands[i].name+"/bwrap")
			}
		})
	}
}
