package launch

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"lazaret/tests/lab"
)

type listing struct {
	Name, Profile, State, Workspace, ID string
	KeeperPID                           int `json:"keeper_pid"`
}

func ps(u *lab.User) []listing {
	var all []listing
	if err := json.Unmarshal([]byte(u.Must("lazaret-launch", "ps", "--json")), &all); err != nil {
		u.T.Fatal(err)
	}
	return all
}

// detached starts a shell that waits for exec.
func detached(u *lab.User, args ...string) string {
	return strings.TrimSpace(u.Launch(append([]string{"shell", "--detach"}, args...)...).Expect(0).Stdout)
}

func inside(u *lab.User, name, script string) lab.Result {
	return u.Launch("exec", name, "--", "sh", "-ec", script)
}

func TestFirstRunNeedsNoFile(t *testing.T) {
	for _, variant := range []lab.Variant{lab.Podman4, lab.Podman5, lab.Root} {
		t.Run(string(variant), func(t *testing.T) {
			u := lab.New(t, variant)
			r := u.Inside("shell", "dmesg; echo made > file").Expect(0, "Starting gVisor")
			if warned := strings.Contains(r.Stderr, "running as root"); warned != (variant == lab.Root) {
				t.Errorf("warning about root: %t\n%s", warned, r)
			}
			if u.ReadFile("file") != "made\n" {
				t.Error("the file did not reach the project")
			}
			u.NothingLeft()
		})
	}
}

func TestRuntimes(t *testing.T) {
	lab.Each(t, func(t *testing.T, u *lab.User) {
		detached(u)
		id := ps(u)[0].ID
		got := strings.Fields(u.Must("podman", "inspect", "--format", "{{.OCIRuntime}}", "lazaret-"+id, "lazaret-"+id+"-router"))
		if !strings.HasSuffix(got[0], "runsc") || !strings.HasSuffix(got[1], "runc") {
			t.Errorf("sandbox and sidecar run under %q", got)
		}
		u.Launch("stop", "shell").Expect(0)
		if left := u.Leftovers(); len(left) > 0 {
			t.Errorf("stop returned with these left: %q", left)
		}
	})
}

func TestExitStatus(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.Inside("shell", "exit 7").Expect(7)
	u.Launch("shell", "--", "no-such-program").Expect(127, "cannot run no-such-program")
	name := detached(u)
	u.WriteFile("plain", "text")
	u.Launch("exec", name, "--", "./plain").Expect(126, "permission denied")
	inside(u, name, "kill -TERM $$").Expect(143)
	// Orphans are reaped, and a background child that holds the pipes does not hold exec.
	inside(u, name, "(true &); (true &); sleep 1000 &").Expect(0)
	inside(u, name, `while grep -qs '^State:.Z' /proc/*/status; do sleep 0.1; done`).Expect(0)

	u.Launch().Expect(2, "name a profile")
	u.Launch("shell", "ls").Expect(2, "shell -- ls")
	u.Launch("shell", "--bogus").Expect(2, "--bogus")
	u.Launch("shell", "--name", "../x").Expect(2)
	u.Launch("shell", "--name", "a", "--", "hostname").Expect(0, "a\n")
	u.Launch("merge").Expect(2, "missing", "usage: lazaret-launch merge NAME")
	u.Launch("ps", "all").Expect(2, `unexpected "all"`)
	u.Launch("stop").Expect(2)
	u.Launch("stop", "absent").Expect(125, "no sandbox named absent")
	u.Launch("shell", "--name", name).Expect(125, "already running")
	u.Launch("resume", name).Expect(125, "not suspended")
	u.Launch("attach").Expect(125, "needs a terminal")
}

func TestPipesAreSeparateAndBinaryClean(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	data := make([]byte, 5<<20)
	_, _ = rand.Read(data)
	cmd := u.Command("lazaret-launch", "shell", "--", "sh", "-c", `cat; printf '\377\r\n%s' "$1" >/dev/stderr`, "sh", "\xfe")
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(data), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		t.Fatal(err, stderr.String())
	}
	if !bytes.Equal(stdout.Bytes(), data) || !strings.Contains(stderr.String(), "\xff\r\n\xfe") {
		t.Errorf("%d bytes of %d came back; stderr %q", stdout.Len(), len(data), stderr.String())
	}
	if got := u.Sh("lazaret-launch shell -- yes | head -n 1"); got != "y" {
		t.Errorf("a closed reader gave %q", got)
	}
}

func TestSignalsReachTheCommand(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	p := u.Start("lazaret-launch", "shell", "--", "sh", "-c", `trap 'echo got-int' INT; trap 'exit 9' TERM; echo up; while :; do sleep 0.1; done`)
	p.WaitFor("up\n")
	p.Signal(syscall.SIGINT)
	p.WaitFor("got-int")
	p.Signal(syscall.SIGTERM)
	p.Wait().Expect(9)

	p = u.Start("lazaret-launch", "shell", "--", "sh", "-c", `trap '' TERM HUP; echo up; sleep 1000`)
	p.WaitFor("up\n")
	p.Signal(syscall.SIGTERM)
	p.Wait().Expect(137)
	u.NothingLeft()
}

func TestEnvironment(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	secret := "secret-" + rand.Text()
	u.Setenv("HOST_TOKEN", secret)
	u.Setenv("UNASKED", "x")
	u.Setenv("https_proxy", "http://proxy.test:3128")
	u.Setenv("LC_TIME", "C")
	u.Config("[profiles.shell.env]\nTOKEN = 'env:HOST_TOKEN'\nABSENT = 'env:NOT_SET'\nPORT = 3000\n")
	name := detached(u)
	inside(u, name, `echo "$TOKEN/$PORT/$LC_TIME/${ABSENT-unset}/${UNASKED-unset}/${HOST_TOKEN-unset}/${https_proxy-unset}"`).
		Expect(0, secret+"/3000/C/unset/unset/unset/unset")
	if found := lab.Processes(secret); len(found) > 0 {
		t.Errorf("the secret is on a command line: %v", found)
	}
	if strings.Contains(u.Sh("podman inspect $(podman ps -q)"), secret) {
		t.Error("podman inspect shows the secret")
	}
}

func TestImageCommandAndVolumes(t *testing.T) {
	lab.Each(t, func(t *testing.T, u *lab.User) {
		const odd = `a b,c:d"e\f`
		u.DeriveImage("localhost/own:1", lab.BaseImage, "true", `ENV FROM_IMAGE=yes`,
			`CMD ["sh", "-c", "echo own-$FROM_IMAGE; cat /da*/in; echo out > /out/file; echo here > here"]`)
		u = u.In(u.Path("~/" + odd))
		u.WriteFile("~/data "+odd+"/in", "volume\n")
		u.Mkdir("~/out")
		u.Config(fmt.Sprintf(`[profiles.own]
image = "localhost/own:1"
volumes = [{host = '~/data %s', container = '/da ta,"x', mode = "ro"}, {host = "~/out", container = "/out"}]`, odd))
		u.Launch("own").Expect(0, "own-yes", "volume")
		if u.ReadFile("~/out/file")+u.ReadFile("here") != "out\nhere\n" {
			t.Error("writes did not reach the host")
		}
		u.NothingLeft()
	})
}

func TestCompletion(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	detached(u, "--name", "mine")
	u.Launch("__complete", "").Expect(0, "shell", "claude", "attach")
	u.Launch("__complete", "stop", "").Expect(0, "mine")
	u.Run("bash", "-c", "source <(lazaret-launch completion bash) && complete -p lazaret-launch").Expect(0)
	u.Launch("completion", "tcsh").Expect(2)
}

func TestTrace(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.Setenv("LAZARET_TRACE", "1")
	u.Launch("shell", "--", "true").Expect(0, "ms  init connected", "ms  network ready", "ms  sandbox dead")
}
