//go:build guest

// Package limits tries the limits in the guest. Memory hogs and fork bombs belong here, and nowhere else.
package limits

import (
	"fmt"
	"strings"
	"testing"

	"lazaret/tests/guest"
)

func TestMain(m *testing.M) { guest.Main(m) }

const (
	pool = "/sys/fs/cgroup/user.slice/user-1000.slice/user@1000.service/lazaret.slice"

	// hog takes memory until it is stopped.
	hog = `perl -e "push @all, q(x) x (16 << 20) while 1"`
)

func TestDoctor(t *testing.T) {
	guest.Dev.Expect(t, 0, "cat /sys/module/apparmor/parameters/enabled; podman --version; lazaret-launch doctor",
		"Y\npodman version 5", "all sandboxes share", "This machine is ready")
}

// members prints the name of each process under a cgroup, after the name of the cgroup that it is in.
func members(scope string) string {
	return `for list in ` + scope + `/*/cgroup.procs; do group=${list%/*}
		for pid in $(<$list); do echo "${group##*/} $(tr '\0' ' ' </proc/$pid/cmdline | cut -c-60)"; done
	done 2>/dev/null`
}

func TestALaunchIsInAScopeWithItsLimits(t *testing.T) {
	p := guest.NewProject(t, guest.Dev, "profiles.shell.limits = { memory = '400M', cpus = 0.25 }")
	const secondProcessor = "/sys/devices/system/cpu/cpu1/online"
	guest.Root.Expect(t, 0, "echo 1 >"+secondProcessor)
	defer guest.Root.Try("echo 0 >" + secondProcessor)
	p.Expect(0, `lz shell -d --name box -- sh -c 'until [ -e spin ]; do sleep 1; done; while :; do :; done'`)
	scope := pool + "/lazaret-box-*.scope"
	p.Expect(0, members(scope), "keeper /usr/libexec/lazaret/lazaret-keeper", "sandbox runsc-sandbox", "/lazaret-router serve")
	p.Expect(0, "cat "+scope+"/keeper/cgroup.procs | xargs ps -o comm= -p | grep -E 'pasta|passt|slirp'")
	p.Expect(0, `total=$(awk '/MemTotal/ { print int($2 * 3 / 4 / 1024) }' /proc/meminfo)
		test $(( $(<`+pool+`/memory.max) >> 20 )) = $total; echo weight $(<`+pool+`/cpu.weight)`, "weight 30")
	p.Expect(0, `nproc; lz exec box -- sh -c 'echo cpus $(nproc) memory $(free -m | awk "/Mem/ { print \$2 }")'`,
		"2\n", "cpus 1 memory 400")
	if used := p.Ps("box").Memory; used < 5<<20 || used > 400<<20 {
		t.Errorf("ps says that it uses %d bytes", used)
	}

	// Both clocks are the guest's, which counts instructions, so the host's load has no part in this.
	out := p.Expect(0, `touch spin; sleep 2
		sample() { echo $(awk '/usage_usec/ { print $2 }' `+scope+`/sandbox/cpu.stat) ${EPOCHREALTIME/./}; }
		read used at < <(sample); sleep 4; read used2 at2 < <(sample)
		echo $(( (used2 - used) * 100 / (at2 - at) ))`)
	var percent int
	if _, err := fmt.Sscan(out, &percent); err != nil || percent < 10 || percent > 30 {
		t.Errorf("a busy loop got %s%% of a processor, want 25%%", out)
	}
	p.Expect(0, "lz stop box; until ! test -e "+scope+"; do sleep 1; done")
}

func TestAHogEndsAndItsNeighbourGoesOn(t *testing.T) {
	p := guest.NewProject(t, guest.Dev, "")
	p.Expect(0, "lz shell -d --name neighbour -- sleep infinity")

	p.Expect(125, `lz shell --name small --branch --memory 200M -- sh -c '`+guest.Commit+` last-words; `+hog+`'`,
		"out of memory: the limit is 200M", "limits.memory")
	p.Expect(0, "git log -1 --format=%s lazaret/agent-small", "last-words")
	p.ExpectCause("small", "out of memory")

	p.Expect(125, `lz shell --name greedy -- `+hog, "out of memory: the limit for all sandboxes together", "limits.memory")
	p.Expect(0, "lz exec neighbour -- sh -c 'echo alive >~/note; cat ~/note'", "alive")
}

func TestAForkBombIsContained(t *testing.T) {
	p := guest.NewProject(t, guest.Dev, "profiles.shell.limits.processes = 64")
	// Each process forks for as long as it can. The first one then counts them, and waits to be let go.
	out := p.Expect(0, `lz shell -d --name bomb -- perl -e '
		$first = $$; $| = 1;
		1 while defined fork;
		sleep if $$ != $first;
		print "$!: ", scalar(@all = glob "/proc/[0-9]*"), "\n";
		sleep 1 until -e "go"'
		until lz logs bomb | grep unavailable; do sleep 1; done`, "Resource temporarily unavailable: ")
	var count int
	_, figure, _ := strings.Cut(out, "unavailable: ")
	if _, err := fmt.Sscan(figure, &count); err != nil || count < 16 || count > 64 {
		t.Errorf("it made %d processes", count)
	}
	p.Expect(0, "lz exec bomb -- touch go; lz wait bomb") // init has kept room for itself
	p.Expect(0, "until ! test -e "+pool+"/lazaret-bomb-*.scope; do sleep 1; done")
}

func TestRootHasLimitsToo(t *testing.T) {
	p := guest.NewProject(t, guest.Root, "")
	p.Expect(0, `lz shell -d --name box --memory 200M -- sh -c 'until [ -e go ]; do sleep 1; done; `+hog+`'`)
	p.Expect(0, members("/sys/fs/cgroup/lazaret.slice/lazaret-box-*.scope"), "sandbox runsc-sandbox", "/lazaret-router serve")
	p.Expect(125, "touch go; lz wait box")
	p.ExpectCause("box", "out of memory: the limit is 200M")
}
