// Package doctor checks that a machine can run sandboxes, and names the command that fixes each fault.
// It changes nothing on the machine.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/podman"
	"lazaret/lazaret-launch/internal/proto/launchdoctor"
)

// Verdict is how a check came out.
type Verdict string

// The verdicts.
const (
	Pass    Verdict = "ok"
	Warning Verdict = "warn" // sandboxes start, but something is slower or weaker
	Failure Verdict = "FAIL"
	Skipped Verdict = "skip" // it rests on a check that failed
)

// Finding is the result of one check.
type Finding struct {
	Check   string
	Verdict Verdict
	Detail  string // a failure's is a sentence that stands by itself
	Fix     string
}

func pass(detail string) Finding        { return Finding{Verdict: Pass, Detail: detail} }
func warn(detail, fix string) Finding   { return Finding{Verdict: Warning, Detail: detail, Fix: fix} }
func failed(detail, fix string) Finding { return Finding{Verdict: Failure, Detail: detail, Fix: fix} }
func skipped(why string) Finding        { return Finding{Verdict: Skipped, Detail: why} }

// String lays a finding out for a terminal. What it quotes of other programs is escaped.
func (f Finding) String() string {
	const indent = "\n                       "
	lines := strings.Split(strings.TrimSpace(f.Detail), "\n")
	if f.Fix != "" {
		lines = append(lines, strings.Split("fix: "+f.Fix, "\n")...)
	}
	for i, line := range lines {
		lines[i] = escape.Text(line)
	}
	return fmt.Sprintf("%-4s  %-16s %s", f.Verdict, f.Check, strings.Join(lines, indent))
}

// An exam carries what earlier checks found to later ones.
type exam struct {
	ctx      context.Context
	dirs     dirs.Dirs
	dataRoot string
	tools    podman.Tools // as far as they were found
	failed   map[string]bool
	inside   *probe // what Podman's user namespace is like
}

type check struct {
	name string
	run  func(*exam) Finding
}

// checks need no sandbox.
var checks = []check{
	{"Lazaret", (*exam).binaries},
	{"kernel", (*exam).kernel},
	{"Podman", (*exam).podman},
	{"runsc", (*exam).runsc},
	{"runc", installed("runc", "/usr/sbin/runc")},
	{"fuse-overlayfs", installed("fuse-overlayfs")},
	{"network link", (*exam).link},
	{"git", (*exam).git},
	{"/dev/fuse", func(*exam) Finding { return device("/dev/fuse", "fuse") }},
	{"/dev/net/tun", func(*exam) Finding { return device("/dev/net/tun", "tun") }},
	{"subuid ranges", (*exam).ranges},
	{"user namespaces", (*exam).namespaces},
	{"storage driver", (*exam).storage},
	{"nftables", (*exam).nftables},
	{"Landlock", (*exam).landlock},
	{"cgroups", (*exam).cgroups},
	{"SELinux", (*exam).selinux},
}

func newExam(d dirs.Dirs, dataRoot string) *exam {
	return &exam{dirs: d, dataRoot: dataRoot, tools: podman.Tools{Root: os.Geteuid() == 0}, failed: map[string]bool{}}
}

func (e *exam) run(ctx context.Context, c check, limit time.Duration) Finding {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	e.ctx = limited
	finding := c.run(e)
	finding.Check = c.name
	if finding.Verdict == Failure || finding.Verdict == Skipped {
		e.failed[c.name] = true
	}
	return finding
}

const askDoctor = launchdoctor.AskDoctor

// Explain turns the error of a failed launch into advice. One that already names its fix stays as it is.
func Explain(ctx context.Context, d dirs.Dirs, launch error) error {
	if hint := fail.HintOf(launch); launch == nil || hint != "" && !strings.Contains(hint, askDoctor) {
		return launch
	}
	var causes, fixes []string
	e := newExam(d, d.Data)
	for _, c := range checks {
		if finding := e.run(ctx, c, checkLimit); finding.Verdict == Failure {
			causes, fixes = append(causes, finding.Detail), append(fixes, finding.Fix)
		}
	}
	if len(causes) > 0 {
		return fail.Hint(errors.New(strings.Join(causes, "\n")), strings.Join(fixes, "\n"))
	}
	if fix := recognize(launch.Error()); fix != "" || fail.HintOf(launch) != "" {
		return fail.Hint(launch, fix)
	}
	return fail.Hint(launch, askDoctor)
}

// symptoms are faults that no check sees, by a phrase of the error that Podman or a runtime gives.
var symptoms = []struct{ phrase, fix string }{
	{"no space left on device", "free some disk space; podman image prune deletes unused images"},
	{"session key", "the kernel's quota of keys is used up; run: sudo sysctl kernel.keys.maxkeys=20000"},
	{
		"exceeded num_locks",
		"remove some containers, or raise num_locks in containers.conf and run: podman system renumber",
	},
	{"podman system migrate", "run: podman system migrate (it stops your running containers)"},
	{
		"database configuration mismatch",
		"storage.conf no longer matches Podman's storage; " +
			"change it back, or delete all images and containers with: podman system reset",
	},
	{"too many open files", "raise the hard limit that ulimit -Hn shows"},
	{
		"cgroups v1 not supported",
		"this Podman needs cgroup v2; boot with systemd.unified_cgroup_hierarchy=1, or use Podman 5",
	},
	{"nftables", loadNftables},
}

func recognize(text string) string {
	for _, symptom := range symptoms {
		if strings.Contains(strings.ToLower(text), symptom.phrase) {
			return symptom.fix
		}
	}
	return ""
}
