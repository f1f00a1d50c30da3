package bench

import (
	"testing"
	"time"

	"lazaret/tests/lab"
)

func BenchmarkLaunch(b *testing.B) {
	for _, variant := range []lab.Variant{lab.Podman4, lab.Podman5} {
		b.Run(string(variant), func(b *testing.B) {
			u := newUser(b, variant)
			// Launches that follow each other at once also pay for the teardown of the one before.
			tenInARow := func(name string, argv ...string) contender {
				return contender{name, func() (total time.Duration) {
					defer settle(u)
					for range 10 {
						total += timed(u, u.Command(argv[0], argv[1:]...))
					}
					return total / 10
				}}
			}
			once(b, func() {
				m := compare(b, 21,
					command(u, "lazaret", "lazaret-launch", "debian", "--", "true"),
					command(u, "shell", "lazaret-launch", "shell", "--", "true"),
					command(u, "bare", bare(lab.BaseImage, "true")...),
					command(u, "srt", srt(u, "true")...))
				m.ratio(b, "lazaret", "bare")
				m.ratio(b, "shell", "bare")
				m.ratio(b, "lazaret", "srt")
				compare(b, 3,
					tenInARow("lazaret-row", "lazaret-launch", "debian", "--", "true"),
					tenInARow("bare-row", bare(lab.BaseImage, "true")...)).ratio(b, "lazaret-row", "bare-row")
			})
		})
	}
}

func BenchmarkExec(b *testing.B) {
	u := newUser(b, lab.Podman4)
	name, baseline := detach(u, "debian"), srt(u, "true")
	once(b, func() {
		compare(b, 21,
			contender{"exec", func() time.Duration { return timed(u, u.Command("lazaret-launch", "exec", name, "--", "true")) }},
			contender{"srt", func() time.Duration { return timed(u, u.Command(baseline[0], baseline[1:]...)) }},
		).ratio(b, "exec", "srt")
	})
}

func BenchmarkGigabyteThroughStdio(b *testing.B) {
	u := newUser(b, lab.Podman4)
	through := func(name string, argv ...string) contender {
		const script = `test "$(head -c 1000000000 /dev/zero | "$@" | wc -c)" = 1000000000`
		return command(u, name, append([]string{"sh", "-c", script, "sh"}, argv...)...)
	}
	once(b, func() {
		compare(b, 3,
			through("lazaret", "lazaret-launch", "debian", "--", "cat"),
			through("bare", bare("-i", "--log-driver=none", lab.BaseImage, "cat")...)).ratio(b, "lazaret", "bare")
	})
}
