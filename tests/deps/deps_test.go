// Package deps holds each binary to a committed list of the packages that it links, so that a new one shows in a diff.
// After a change that you mean, run: go test ./tests/deps -update
package deps

import (
	"bytes"
	"debug/elf"
	"flag"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lazaret/internal/version"
)

var update = flag.Bool("update", false, "rewrite the lists of packages")

const (
	toml     = "github.com/BurntSushi/toml"
	tcell    = "github.com/gdamore/tcell/v2"
	cobra    = "github.com/spf13/cobra"
	hostexec = "lazaret/lazaret-approve/internal/hostexec"
	own      = "lazaret/lazaret-launch/internal/"
	podman   = own + "runtime"
	hostgit  = own + "workspace/hostgit"
	settings = own + "config/projectfile"

	// mostLines is how much of Lazaret's own code one reviewer should have to read for one program.
	mostLines = 25_000
)

type binary struct {
	name     string
	bans     map[string]string // a package, with all under it, and why it must stay out
	noExec   bool              // the code that starts a program must not even be linked
	maxBytes int64
}

// confinedBans is for the helpers that read hostile bytes.
var confinedBans = map[string]string{
	podman: "the keeper alone drives containers",
	toml:   "it reads no configuration",
	tcell:  "it has no terminal",
}

// workBans is for the programs that hold the workspace's code.
var workBans = map[string]string{
	toml:                         "it reads no configuration",
	podman:                       "the keeper alone drives containers",
	own + "login":                "it holds no secret",
	own + "network":              "it holds no secret",
	"lazaret/internal/secretenv": "it holds no secret",
}

var binaries = []binary{
	{name: "lazaret-launch", bans: map[string]string{
		tcell:                      "a prompt belongs in the approver's terminal, where no agent can draw",
		hostexec:                   "only the approver runs what a sandbox asked for",
		hostgit:                    "it holds secrets, so it runs no git on a sandbox's work",
		podman:                     "the keeper alone drives containers",
		own + "config/survey":      "lazaret-survey reads a project's manifests",
		own + "transcript":         "it holds secrets, so it reads no sandbox's log",
		own + "image/buildcontext": "lazaret-build reads what a project's image is made of",
	}},
	{name: "lazaret-keeper", bans: map[string]string{
		hostexec: "only the approver runs what a sandbox asked for",
		hostgit:  "it holds secrets, so it runs no git on a sandbox's work",
		toml:     "it is handed a plan",
		settings: "it is handed a plan",
		cobra:    "it has no command line",
	}},
	{name: "lazaret-work", bans: workBans},
	{name: "lazaret-review", bans: workBans},
	{name: "lazaret-cp", bans: workBans},
	{name: "lazaret-control", bans: map[string]string{
		toml:                         "it reads no configuration",
		hostgit:                      "lazaret-review counts the commits",
		own + "order":                "it starts no sandbox",
		own + "login":                "it holds no secret",
		"lazaret/internal/secretenv": "it holds no secret",
	}},
	{name: "lazaret-build", bans: map[string]string{
		toml:    "it is handed a plan",
		hostgit: "it holds secrets",
		podman:  "the keeper alone drives containers",
	}},
	{name: "lazaret-survey", bans: map[string]string{
		podman:                       "the keeper alone drives containers",
		own + "login":                "it holds no secret",
		"lazaret/internal/secretenv": "it holds no secret",
	}},
	{name: "lazaret-task", bans: map[string]string{toml: "it is handed a plan", hostgit: "it holds secrets"}},
	{name: "lazaret-doctor", bans: map[string]string{toml: "it reads no configuration"}},
	{name: "lazaret-refresh", bans: confinedBans},
	{name: "lazaret-fit", bans: map[string]string{toml: "it reads no configuration"}},
	{name: "lazaret-step", bans: confinedBans},
	// Compose's library splits commands with a package that links os/exec. Only seccomp keeps this one from executing.
	{name: "lazaret-project", bans: confinedBans},
	{name: "lazaret-console", noExec: true, maxBytes: 4_000_000, bans: confinedBans},
	{name: "lazaret-unpack", noExec: true, bans: confinedBans},
	{name: "lazaret-approve", bans: map[string]string{
		"crypto/tls": "the broker, which is confined, takes the sandbox's connections",
		toml:         "rules come from the manifest; a sandbox may be able to write a configuration file",
		podman:       "the keeper alone drives containers",
	}},
	{name: "lazaret-broker", noExec: true, bans: map[string]string{
		"os/exec": "a broker that is taken over must gain no execution",
		hostexec:  "only the approver runs what a sandbox asked for",
		toml:      "it reads no configuration",
		tcell:     "it has no terminal",
	}},
	{name: "lazaret-router", noExec: true, maxBytes: 10_000_000, bans: map[string]string{
		"os/exec": "a router that is taken over must gain no execution",
		hostexec:  "only the approver runs what a sandbox asked for",
		toml:      "it reads no configuration",
		tcell:     "it has no terminal",
	}},
	{name: "lazaret-escalate", bans: map[string]string{
		hostexec: "it runs inside the sandbox",
		podman:   "it runs inside the sandbox",
		toml:     "every sandbox waits for it to start, and it reads no configuration",
		cobra:    "every sandbox waits for it to start",
	}},
	{name: "lazaret-jail", maxBytes: 2_500_000, bans: map[string]string{
		"net":                         "it has no use for a network, and must start in a millisecond",
		"os/exec":                     "its one execve is the last step in layers.go",
		"lazaret/internal/confine":    "the guest is confined, not the jail",
		"lazaret/internal/state/dirs": "it has no state or configuration in the user's home",
		podman:                        "it needs no container runtime",
		toml:                          "it reads no configuration",
	}},
}

var bannedEverywhere = map[string]string{
	"runtime/cgo":                          "the binaries are static",
	"plugin":                               "no binary loads code",
	"testing":                              "test code is not shipped",
	"lazaret/tests":                        "test code is not shipped",
	"lazaret/policy/syscalls":              "filters are compiled ahead of time",
	"github.com/seccomp/libseccomp-golang": "it needs cgo",
}

// onlyIn lists the parsers of hostile bytes, each with the one confined program that may link it.
var onlyIn = map[string]string{
	"go.yaml.in/yaml":                    "lazaret-project",
	"github.com/compose-spec/compose-go": "lazaret-project",
	"github.com/tailscale/hujson":        "lazaret-project",
	"oras.land/oras-go":                  "lazaret-project",
	own + "filter/screen":                "lazaret-console",
	own + "filter/recording":             "lazaret-console",
	own + "agentstream":                  "lazaret-console",
}

// mainOf returns the directory of a program.
func mainOf(name string) string {
	if _, err := os.Stat("../../" + name); err == nil {
		return "./" + name
	}
	return "./lazaret-launch/cmd/" + name
}

// execSymbols are the ways in which Go code starts a program.
var execSymbols = []string{"syscall.forkExec", "syscall.forkAndExecInChild", "syscall.Exec", "os.StartProcess", "os/exec."}

func goTool(t *testing.T, env []string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Stderr = "../..", os.Stderr
	cmd.Env = slices.Concat(os.Environ(), []string{"CGO_ENABLED=0"}, env)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", cmd, err)
	}
	return string(out)
}

// linked returns what a binary links on either architecture, except the standard library's private packages,
// which change with each Go release.
func linked(t *testing.T, name string) []string {
	var packages []string
	for _, arch := range []string{"amd64", "arm64"} {
		packages = append(packages, strings.Fields(goTool(t, []string{"GOARCH=" + arch}, "list", "-deps", "-f",
			"{{if .Standard}}std:{{end}}{{.ImportPath}}", mainOf(name)))...)
	}
	packages = slices.DeleteFunc(packages, func(path string) bool {
		return strings.HasPrefix(path, "std:") && (strings.Contains(path, "internal") || strings.HasPrefix(path, "std:vendor/"))
	})
	for i, path := range packages {
		packages[i] = strings.TrimPrefix(path, "std:")
	}
	return slices.Compact(slices.Sorted(slices.Values(packages)))
}

func TestPackages(t *testing.T) {
	everything := map[string]bool{}
	for _, b := range binaries {
		packages := linked(t, b.name)
		for _, path := range packages {
			everything[path] = true
			for parser, reader := range onlyIn {
				if strings.HasPrefix(path+"/", parser+"/") && b.name != reader {
					t.Errorf("%s links %s, which only %s may", b.name, path, reader)
				}
			}
			for _, bans := range []map[string]string{b.bans, bannedEverywhere} {
				for banned, reason := range bans {
					if strings.HasPrefix(path+"/", banned+"/") {
						t.Errorf("%s links %s: %s", b.name, path, reason)
					}
				}
			}
		}
		compare(t, b.name, packages)
	}
	// A package that was renamed would leave its ban with nothing to catch.
	banned := slices.Collect(maps.Keys(onlyIn))
	for _, b := range binaries {
		banned = slices.AppendSeq(banned, maps.Keys(b.bans))
	}
	for _, name := range banned {
		isIt := func(path string) bool { return strings.HasPrefix(path+"/", name+"/") }
		if !slices.ContainsFunc(slices.Collect(maps.Keys(everything)), isIt) {
			t.Errorf("no binary links %s, so its ban proves nothing", name)
		}
	}
}

func compare(t *testing.T, name string, packages []string) {
	if *update {
		if err := os.WriteFile(name+".txt", []byte(strings.Join(packages, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	list, err := os.ReadFile(name + ".txt")
	if err != nil {
		t.Fatal(err)
	}
	committed := strings.Fields(string(list))
	without := func(all, some []string) []string {
		return slices.DeleteFunc(slices.Clone(all), func(path string) bool { return slices.Contains(some, path) })
	}
	if added, gone := without(packages, committed), without(committed, packages); len(added)+len(gone) > 0 {
		t.Errorf("%s gained %v and lost %v; if you mean that, run: go test ./tests/deps -update", name, added, gone)
	}
}

func TestEveryBinaryIsListed(t *testing.T) {
	var installed, listed []string
	for _, path := range strings.Fields(goTool(t, nil, "list", "-f", `{{if eq .Name "main"}}{{.ImportPath}}{{end}}`, "./...")) {
		installed = append(installed, filepath.Base(path))
	}
	for _, b := range binaries {
		listed = append(listed, b.name)
	}
	slices.Sort(installed)
	slices.Sort(listed)
	if !slices.Equal(installed, listed) || !slices.Equal(installed, version.Programs) {
		t.Errorf("`go install ./...` would install %v\nthis test lists %v\nversion.Programs is %v", installed, listed, version.Programs)
	}
}

func TestLinesOfOurOwn(t *testing.T) {
	const ownFiles = `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	for _, b := range binaries {
		lines := 0
		for file := range strings.Lines(goTool(t, nil, "list", "-deps", "-f", ownFiles, mainOf(b.name))) {
			source, err := os.ReadFile(strings.TrimSpace(file))
			if err != nil {
				t.Fatal(err)
			}
			lines += bytes.Count(source, []byte("\n"))
		}
		t.Logf("%s: %d lines", b.name, lines)
		if lines > mostLines {
			t.Errorf("%s links %d lines of ours, and may link %d", b.name, lines, mostLines)
		}
	}
}

func TestPolicyHasNoEffects(t *testing.T) {
	imports := goTool(t, nil, "list", "-f", `{{range .Imports}}{{$.ImportPath}} {{.}}{{"\n"}}{{end}}`, "./policy/...")
	for line := range strings.Lines(imports) {
		from, imported, _ := strings.Cut(strings.TrimSpace(line), " ")
		if slices.Contains([]string{"os", "os/exec", "net", "net/http", "syscall", "log"}, imported) {
			t.Errorf("%s imports %s, but policy decides and never acts", from, imported)
		}
	}
}

func build(t *testing.T, ldflags string, names ...string) string {
	dir := t.TempDir()
	args := []string{"build", "-trimpath", "-buildvcs=false", "-ldflags", ldflags, "-o", dir + "/"}
	for _, name := range names {
		args = append(args, mainOf(name))
	}
	goTool(t, nil, args...)
	return dir
}

func execSymbolsIn(t *testing.T, name string) []string {
	table := goTool(t, nil, "tool", "nm", filepath.Join(build(t, "-w", name), name))
	return slices.DeleteFunc(slices.Clone(execSymbols), func(symbol string) bool { return !strings.Contains(table, " "+symbol) })
}

func TestConfinedBinariesHoldNoExec(t *testing.T) {
	if len(execSymbolsIn(t, "lazaret-approve")) == 0 {
		t.Fatal("the approver shows no exec symbol either, so this test cannot see them")
	}
	for _, b := range binaries {
		if !b.noExec {
			continue
		}
		if found := execSymbolsIn(t, b.name); len(found) > 0 {
			t.Errorf("%s holds %v", b.name, found)
		}
	}
}

func TestBinariesAreStaticAndSmall(t *testing.T) {
	for _, b := range binaries {
		path := filepath.Join(build(t, "-s -w", b.name), b.name) // as make builds them
		file, err := elf.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC }) {
			t.Errorf("%s is not static", b.name)
		}
		_ = file.Close()
		info, err := os.Stat(path)
		if err != nil {
			t.Fatal(err)
		}
		t.Logf("%s: %d bytes", b.name, info.Size())
		if b.maxBytes > 0 && info.Size() >= b.maxBytes {
			t.Errorf("%s is not under %d bytes", b.name, b.maxBytes)
		}
	}
}
