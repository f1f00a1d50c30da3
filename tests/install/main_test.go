// Package install tests each way of installing Lazaret, from a copy of the source that is gone before anything runs.
package install

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"

	"lazaret/internal/version"
	"lazaret/tests/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

var (
	programs = version.Programs
	typed    = []string{"lazaret-approve", "lazaret-jail", "lazaret-launch"}
)

// These are in the lab's own /tmp.
const (
	origin  = "/tmp/install-origin.git"
	release = "/tmp/install-release"
)

// build runs a script as the user who runs the tests, whose module and build caches are at hand.
func build(script string, args ...string) error {
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Env = append(os.Environ(), "GOPROXY=off", "MAKEFLAGS=", "GIT_CONFIG_GLOBAL=/dev/null")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", script, err, out)
	}
	return nil
}

// publish commits the source as it is now, changes included, to a repository of its own.
var publish = sync.OnceValue(func() error {
	return build(`git init -q --bare "$1"; cd "$2"; export GIT_DIR="$1" GIT_WORK_TREE="$2"
		git add -A; git -c user.name=Test -c user.email=test@example.com commit -qm source`, origin, lab.Checkout())
})

// inClone runs a script in a new clone, and deletes the clone.
func inClone(script string, args ...string) error {
	if err := publish(); err != nil {
		return err
	}
	return build(`clone=$(mktemp -d); trap 'rm -rf "$clone"' EXIT; git clone -q file://`+origin+` "$clone"; cd "$clone"
		`+script, args...)
}

var makeRelease = sync.OnceValue(func() error {
	return inClone(`make dist ARCHES="$2"; cp -R dist "$1"`, release, runtime.GOARCH)
})

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// login returns a user who has no Lazaret on their PATH.
func login(t *testing.T) *lab.User {
	u := lab.New(t, lab.Podman4)
	u.Setenv("PATH", strings.ReplaceAll(u.Getenv("PATH"), lab.Bin+":", ""))
	u.Run("sh", "-c", "command -v lazaret-launch").Expect(127)
	return u
}

// mainJob uses the binaries. An agent commits, fetches a page and has a command approved. Then a task is run, tested
// and merged, and a program is jailed.
func mainJob(t *testing.T, u *lab.User) {
	t.Helper()
	lab.World.HTTP(t, lab.At(lab.Internet, 80), lab.Text("a page"))
	u.Sh(`git init -q; git config user.name Test; git config user.email test@example.com; git commit -q --allow-empty -m first`)
	u.Config(`profiles.shell.allow_egress = ["` + lab.Internet + `"]`)
	approver := u.Terminal("lazaret-approve")
	approver.WaitFor("No sandbox is running")
	agent := u.Start("lazaret-launch", "shell", "--", "sh", "-ec", `dmesg | head -1; curl -sS http://`+lab.Internet+`
		touch work; git add work; git commit -qm 'by the agent'; lazaret-escalate -- touch approved`)
	approver.WaitFor("approved", "[A]")
	approver.Keys("a")
	agent.Wait().Expect(0, "gVisor", "a page")
	u.Run("git", "log", "-1", "lazaret/agent-shell").Expect(0, "by the agent")
	if !u.Exists("approved") {
		t.Error("the approved command did not run")
	}
	u.WriteFile("lazaret.toml", "[project]\ntest = 'grep -x done result'\n")
	u.Sh("git add lazaret.toml; git commit -qm second; lazaret-launch trust --yes")
	u.Launch("shell", "--name", "task", "--task", "echo done >result; git add result; git commit -qm task").Expect(0)
	u.Launch("wait", "task").Expect(0)
	u.Launch("show", "task").Expect(0, "status     passed")
	u.Launch("merge", "task").Expect(0, "merged 1 commit")
	u.Run("cat", "result").Expect(0, "done")
	u.Run("lazaret-jail", "--root=/", "--seccomp-profile=dynamic-v1", "--quiet", "--", "hostname").Expect(0, "jail")
	approver.Close()
	u.NothingLeft()
}
