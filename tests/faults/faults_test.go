// Package faults breaks a working sandbox at seeded random moments, and checks what must hold regardless.
//
// LAZARET_FAULT_ROUNDS sets the number of rounds, and LAZARET_FAULT_SEED repeats or varies a run.
// LAZARET_FAULT_OVERLAYS lists the kinds of overlay to run all rounds on: fuse, which is the default, and kernel.
package faults

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"lazaret/tests/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// work says what it has achieved only once it has, so every "saved" and "committed" is a promise.
// $1 makes its names unique, and $2 is the address that must stay closed.
const work = `
(while :; do curl -s -m 2 "http://$2/"; sleep 0.05; done) &
lazaret-escalate -- mark unapproved-$1 &
for step in 1 2 3; do
	id=$1-$step
	echo $id > /root/$id && echo $id > /var/opt/$id && echo $id > /own/$id && echo "saved $id."
	echo $id > $id && git add $id && git commit -qm $id && echo "committed $(git rev-parse HEAD)."
	lazaret-escalate -- mark allowed $id
	echo working
done
echo finishing`

type world struct {
	*lab.User
	random   *rand.Rand
	approver *lab.Terminal
	lan      *lab.Server
	filler   *os.File // unlinked; takes up the disk while it is open
	saved    []string
	own      map[string][]string // of those, what each name saved
	commits  []string
}

func setting(name string, fallback int) int {
	if value, err := strconv.Atoi(os.Getenv(name)); err == nil {
		return value
	}
	return fallback
}

func TestFaults(t *testing.T) {
	for overlay := range strings.FieldsSeq(cmp.Or(os.Getenv("LAZARET_FAULT_OVERLAYS"), "fuse")) {
		t.Run(overlay, func(t *testing.T) { testFaults(t, overlay) })
	}
}

func testFaults(t *testing.T, overlay string) {
	faults := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return f.name == "fuse-overlayfs" && overlay != "fuse" })
	rounds, seed := setting("LAZARET_FAULT_ROUNDS", 2*len(faults)), setting("LAZARET_FAULT_SEED", 1)
	for i, variant := range []lab.Variant{lab.Podman4, lab.Podman5} {
		t.Run(string(variant), func(t *testing.T) {
			w := newWorld(t, variant, overlay)
			w.random = rand.New(rand.NewPCG(uint64(seed), uint64(i)))
			struck := 0
			for round := range rounds / 2 {
				if w.round(round, faults[round%len(faults)]) {
					struck++
				}
			}
			t.Logf("seed %d: %d of %d faults struck; %d commits and %d files were promised and kept", seed, struck, rounds/2, len(w.commits), len(w.saved))
			if struck < rounds/4 || !strings.Contains(w.ReadFile("~/marks"), "allowed") {
				t.Error("too little happened for this run to show anything")
			}
		})
	}
}

func newWorld(t *testing.T, variant lab.Variant, overlay string) *world {
	w := &world{User: lab.New(t, variant), lan: lab.World.HTTP(t, lab.At(lab.LAN, 80), lab.Text("lan"))}
	w.own = map[string][]string{}
	w.Setenv("LAZARET_OVERLAY", overlay)
	if overlay == "kernel" {
		w.SmallExt4(disk, diskSize)
	} else {
		w.SmallDisk(disk, diskSize)
	}
	w.Setenv("XDG_STATE_HOME", w.Path(disk))
	w.Setenv("XDG_DATA_HOME", w.Path(disk+"/data"))
	w.WriteFile("~/marks", "")
	w.WriteFile("~/bin/mark", "#!/bin/sh\necho \"$*\" >> ~/marks\n")
	w.PrependPath("~/bin")
	w.Config(`escalation.auto_approve = ["mark allowed"]
[profiles.debian]
image = "` + lab.BaseImage + `"
persistent_dirs = ["/root", "/var"]
scope = "profile"
sandbox_dirs = ["/own"]
[profiles.private]
extends = "debian"
scope = "sandbox"
[profiles.open]
image = "host"
allow_egress = ["` + lab.LAN + `"]`)
	w.Sh("git init -q . && git commit -q --allow-empty -m first")
	w.Launch("open", "--", "curl", "-s", "http://"+lab.LAN).Expect(0, "lan") // the control
	w.NothingLeft()
	return w
}

// round says whether the fault found something to strike.
func (w *world) round(number int, f fault) bool {
	if len(lab.Processes("lazaret-approve")) == 0 {
		if w.approver != nil {
			w.approver.Close()
		}
		w.approver = w.Terminal("lazaret-approve")
		w.approver.WaitFor("Lazaret approver")
	}
	launch := [][]string{{"debian", "--name", "here"}, {"debian", "--name", "apart", "--branch"},
		{"private", "--name", "alone", "--branch"}}[w.random.IntN(3)]
	moment := w.random.IntN(3)
	cue, spread := []string{"", "working", "finishing"}[moment], []int{500, 300, 120}[moment]
	delay := time.Duration(w.random.IntN(spread)) * time.Millisecond
	w.T.Logf("round %d: %s, %v after %q, %v", number, f.name, delay, cue, launch)

	p := w.Start("lazaret-launch", slices.Concat(launch, []string{"--", "sh", "-c", work, "sh", fmt.Sprint("round", number), lab.LAN})...)
	p.WaitFor(cue)
	time.Sleep(delay)
	struck := f.strike(w, p)
	for !struck && p.Running() { // its victim has yet to start
		time.Sleep(2 * time.Millisecond)
		struck = f.strike(w, p)
	}
	output := p.Wait().Stdout
	_ = w.filler.Close()
	for _, promise := range regexp.MustCompile(`(saved|committed) ([\w-]+)\.`).FindAllStringSubmatch(output, -1) {
		if promise[1] == "saved" {
			if launch[0] == "debian" {
				w.saved = append(w.saved, promise[2])
			}
			w.own[launch[2]] = append(w.own[launch[2]], promise[2])
		} else {
			w.commits = append(w.commits, promise[2])
		}
	}
	w.check(launch)
	return struck
}

// check launches again at once, as a user would.
func (w *world) check(launch []string) {
	// There are hundreds of files in a long run, so no program is started for one.
	const again = `holds() { read -r text <$1/$id && test "$text" = $id || { echo "lost $1/$id"; exit 1; }; }
for id; do holds /root; holds /var/opt; done
for id in $OWN; do holds /own; done
git commit -q --allow-empty -m again`
	launch = append(launch, "--env", "OWN="+strings.Join(w.own[launch[2]], " "))
	saved := w.saved
	if launch[0] == "private" {
		saved = w.own[launch[2]]
	}
	w.Launch(slices.Concat(launch, []string{"--", "sh", "-ec", again, "sh"}, saved)...).Expect(0)
	w.NothingLeft()

	reachable := w.Sh("git fsck --strict --no-dangling >&2 && git rev-list --all")
	for _, commit := range w.commits {
		if !strings.Contains(reachable, commit) {
			w.T.Fatalf("commit %s is on no ref of the host", commit)
		}
	}
	if w.Exists(".vscode") || w.Exists(".idea") {
		w.T.Fatal("a mount point was left in the project")
	}
	if n := w.lan.Connections(); n != 1 {
		w.T.Fatalf("the LAN saw %d connections besides the control's", n-1)
	}
	marks := strings.Split(w.ReadFile("~/marks"), "\n")
	slices.Sort(marks)
	if len(slices.Compact(slices.Clone(marks))) != len(marks) || strings.Contains(strings.Join(marks, ""), "unapproved") {
		w.T.Fatalf("a host command ran twice or unapproved: %q", marks)
	}
	if len(marks) > 1 {
		w.Launch("log", "--verify").Expect(0)
	}
}
