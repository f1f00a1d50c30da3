// Package bench measures Lazaret against its baselines. Each benchmark takes its contenders in turn, round after
// round, and reports medians and their ratios. Every run starts on a quiet machine, after the last one's teardown.
package bench

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"lazaret/tests/lab"
)

func TestMain(m *testing.M) {
	lab.BuildRelease(lastRelease)
	lab.Main(m)
}

// debian is a profile with everything on: sidecar, broker, Git Shadow and three persistent directories.
const debian = `[profiles.debian]
image = "` + lab.BaseImage + `"
persistent_dirs = ["/usr", "/var", "/root"]
`

func newUser(b *testing.B, variant lab.Variant) *lab.User {
	u := lab.New(b, variant)
	u.Config(debian)
	u.Sh("git init -q . && echo text > README && git add . && git -c user.name=Test -c user.email=test@example.com commit -qm first")
	return u
}

// bare is the start of a plain podman run under runsc, with Podman's own network.
func bare(args ...string) []string {
	return append([]string{
		"podman", "--runtime", lab.Runsc, "--runtime-flag=ignore-cgroups",
		"--runtime-flag=host-uds=open", "--runtime-flag=network=host", "run", "--rm",
	}, args...)
}

// srt is Anthropic's sandbox-runtime, which `.ci/setup bench` installs.
func srt(u *lab.User, args ...string) []string {
	u.PrependPath(lab.Cache + "/srt/bin")
	return append([]string{"srt"}, args...)
}

type contender struct {
	name string
	run  func() time.Duration
}

// command times a program from start to exit, and then waits for whatever it left running.
func command(u *lab.User, name string, argv ...string) contender {
	return contender{name, func() time.Duration {
		defer settle(u)
		return timed(u, u.Command(argv[0], argv[1:]...))
	}}
}

// selfTimed runs a script, after prefix, that prints its own time in nanoseconds. The launch is not part of that.
func selfTimed(u *lab.User, name, script string, prefix ...string) contender {
	return contender{name, func() time.Duration {
		defer settle(u)
		nanoseconds, err := strconv.Atoi(u.Must(prefix[0], slices.Concat(prefix[1:], []string{"sh", "-ec", script})...))
		if err != nil {
			u.T.Fatal(err)
		}
		return time.Duration(nanoseconds)
	}}
}

func timed(u *lab.User, cmd *exec.Cmd) time.Duration {
	// A file, because with a pipe the wait would include every process that inherited it.
	output, err := os.CreateTemp(u.Dir, "output")
	if err != nil {
		u.T.Fatal(err)
	}
	defer func() { _ = output.Close() }()
	cmd.Stderr = output
	start := time.Now()
	err = cmd.Run()
	elapsed := time.Since(start)
	if err != nil {
		u.T.Fatalf("%s: %v\n%s", cmd, err, u.ReadFile(output.Name()))
	}
	return elapsed
}

func settle(u *lab.User) {
	lab.Eventually(u.T, "the last run's teardown", func() bool {
		return len(lab.Processes("lazaret-keeper"))+len(lab.Processes("conmon"))+len(lab.Processes("container", "cleanup")) == 0
	})
}

type medians map[string]time.Duration

// compare runs one round to warm up, and then rounds that count.
func compare(b *testing.B, rounds int, contenders ...contender) medians {
	samples := map[string][]time.Duration{}
	for round := range rounds + 1 {
		for _, c := range contenders {
			if elapsed := c.run(); round > 0 {
				samples[c.name] = append(samples[c.name], elapsed)
			}
		}
	}
	result := medians{}
	for name, times := range samples {
		slices.Sort(times)
		result[name] = times[len(times)/2]
		b.ReportMetric(result[name].Seconds()*1000, name+"-ms")
	}
	b.ReportMetric(0, "ns/op")
	return result
}

func (m medians) ratio(b *testing.B, of, to string) {
	b.ReportMetric(float64(m[of])/float64(m[to]), fmt.Sprintf("%s/%s", of, to))
}

// once runs a benchmark that does its own rounds.
func once(b *testing.B, run func()) {
	for b.Loop() {
		run()
	}
}

func detach(u *lab.User, args ...string) string {
	return strings.TrimSpace(u.Launch(append(args, "--detach", "--", "sleep", "inf")...).Expect(0).Stdout)
}
