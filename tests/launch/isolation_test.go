package launch

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"lazaret/tests/lab"
)

// remount makes a mount writable in a nested user namespace, and then writes a file in it.
const remount = `unshare -Urm python3 -c '
import ctypes, sys
REMOUNT, BIND = 32, 4096
ctypes.CDLL(None).mount(None, sys.argv[1].encode(), None, REMOUNT | BIND, None)
open(sys.argv[1] + "/new", "w")
print("changed", sys.argv[1])'`

func TestReadOnlyMountsSurviveARemount(t *testing.T) {
	lab.Each(t, func(t *testing.T, u *lab.User) {
		u.Mkdir("~/data")
		u.SmallDisk("~/data/beneath", 1)
		u.Config(`profiles.shell.volumes = [{host = "~/data", container = "/data", mode = "ro"}]`)
		p := u.Start("lazaret-launch", "shell", "--", "sh", "-c",
			`for target in /workspace /data /usr /run/lazaret; do `+remount+` $target; done; echo tried; cat`)
		p.WaitFor("tried\n")
		expectReadOnlyOnTheHost(t, u)
		r := p.Wait().Expect(0)
		if !u.Exists("new") {
			t.Fatalf("control: the writable mount was not written either\n%s", r)
		}
		if u.Exists("~/data/new") || r.Stdout != "changed /workspace\ntried\n" || strings.Count(r.Stderr, "Error") != 3 {
			t.Errorf("a read-only mount was written\n%s", r)
		}
	})
}

// expectReadOnlyOnTheHost writes through the gofer's mounts, where none of gVisor's own checks apply.
// runsc itself makes only the top of a volume read-only there.
func expectReadOnlyOnTheHost(t *testing.T, u *lab.User) {
	gofers := lab.Processes("runsc-gofer", u.Runtime)
	if len(gofers) != 1 {
		t.Fatalf("want one gofer, got %v", gofers)
	}
	for dir, want := range map[string]error{"workspace": nil, "data": syscall.EROFS, "data/beneath": syscall.EROFS} {
		path := fmt.Sprintf("/proc/%d/root/%s/from-outside", gofers[0].PID, dir)
		if err := os.WriteFile(path, nil, 0o644); !errors.Is(err, want) {
			t.Errorf("a write to /%s gives %v, want %v", dir, err, want)
		}
	}
}

func TestHostImageShowsNothingOfTheUser(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	secret := u.WriteFile("~/.ssh/key", "secret")
	u.Inside("shell", `
		git --version; test -s /etc/ssl/certs/ca-certificates.crt
		for path in `+secret+` /etc/shadow /etc/ssl/private /etc/machine-id /run/lazaret/init.sock `+u.Runtime+`; do
			if test -e $path; then echo "sees $path"; exit 1; fi
		done
		test "$(wc -l < /etc/passwd)" = 2
		echo scratch > /etc/scratch; touch /tmp/a /var/tmp/a`).Expect(0)
	u.Inside("shell", "test ! -e /etc/scratch").Expect(0)
}

func TestProgramsPlantedOnPathAreNotRun(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.Sh("git init -q .")
	for _, name := range []string{"podman", "git", "nsenter", "slirp4netns", "runc"} {
		u.WriteFile("node_modules/.bin/"+name, "#!/bin/sh\ntouch ~/planted\nexit 1\n")
	}
	path := "PATH=" + u.Path("node_modules/.bin") + ":" + u.Getenv("PATH")
	u.Run("env", path, "git", "status").Expect(1)
	if err := os.Remove(u.Path("~/planted")); err != nil {
		t.Fatal("control:", err)
	}
	u.Run("env", path, "lazaret-launch", "shell", "--", "true").Expect(0)
	u.NothingLeft()
	if u.Exists("~/planted") {
		t.Error("a program from the workspace ran on the host")
	}
}
