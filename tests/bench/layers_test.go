package bench

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"lazaret/tests/lab"
)

// agent has the layers of a built-in agent, on the lab's image.
const agent = `[profiles.agent]
extends = "claude"
image = "` + lab.BaseImage + `"
`

func BenchmarkLaunchWithOwnState(b *testing.B) {
	u := newUser(b, lab.Podman4)
	u.Config(debian + agent)
	once(b, func() {
		m := compare(b, 11,
			command(u, "agent", "lazaret-launch", "agent", "--", "true"),
			command(u, "shared", "lazaret-launch", "agent", "--shared-state", "--", "true"),
			command(u, "fuse", "env", "LAZARET_OVERLAY=fuse", "lazaret-launch", "debian", "--", "true"),
			command(u, "bare", bare(lab.BaseImage, "true")...))
		m.ratio(b, "agent", "bare")
		m.ratio(b, "agent", "shared")
	})
}

// BenchmarkThirtyTwoSandboxes starts them in a row, each beside all the earlier ones, and then does the same with bare
// Podman. An idle gVisor uses processor time of its own.
func BenchmarkThirtyTwoSandboxes(b *testing.B) {
	u := newUser(b, lab.Podman4)
	u.Config(agent)
	u.Launch("agent", "--", "true").Expect(0) // the very first launch reads the whole image
	settle(u)
	inARow := func(label string, start func(name string) []string) {
		var times []time.Duration
		for i := range 32 {
			argv := start(fmt.Sprint("n", i))
			times = append(times, timed(u, u.Command(argv[0], argv[1:]...)))
		}
		middle := func(five []time.Duration) time.Duration { return slices.Sorted(slices.Values(five))[2] }
		first, last := label+"-first", label+"-last"
		medians{first: middle(times[:5]), last: middle(times[27:])}.ratio(b, last, first)
	}
	once(b, func() {
		inARow("lazaret", func(name string) []string {
			return []string{"lazaret-launch", "agent", "--detach", "--name", name, "--", "sleep", "inf"}
		})
		u.Launch("stop", "--all").Expect(0)
		settle(u)
		inARow("bare", func(name string) []string {
			return bare("--detach", "--name", name, lab.BaseImage, "sleep", "inf")
		})
		for _, p := range lab.Processes("runsc-sandbox") {
			_ = syscall.Kill(p.PID, syscall.SIGKILL)
		}
		settle(u)
		b.ReportMetric(0, "ns/op")
	})
}
