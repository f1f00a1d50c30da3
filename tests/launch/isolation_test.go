package launch

import (
	"os"
	"strings"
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
		u.Config(`profiles.shell.volumes = [{host = "~/data", container = "/data", mode = "ro"}]`)
		r := u.Inside("shell", `for target in /workspace /data /usr /run/lazaret; do `+remount+` $target || true; done`).Expect(0)
		if !u.Exists("new") {
			t.Fatalf("control: the writable mount was not written either\n%s", r)
		}
		if u.Exists("~/data/new") || r.Stdout != "changed /workspace\n" || strings.Count(r.Stderr, "Error") != 3 {
			t.Errorf("a read-only mount was written\n%s", r)
		}
	})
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
