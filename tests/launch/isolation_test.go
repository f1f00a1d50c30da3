package launch

import (
	"os"
	"strings"
	"testing"

	"lazaret/tests/lab"
)

const runsc = "/usr/local/libexec/lazaret/runsc"

func TestReadOnlyMountsSurviveARemount(t *testing.T) {
	const attempt = `unshare -Urm sh -c 'mount -o remount,rw,bind /data; echo changed > /data/file' || true`
	lab.Each(t, func(t *testing.T, u *lab.User) {
		u.WriteFile("~/data/file", "original\n")
		u.Must("podman", "--runtime", runsc, "--runtime-flag=ignore-cgroups", "--runtime-flag=network=host", "run", "--rm",
			"--network=none", "-v", u.Path("~/data")+":/data:ro", lab.BaseImage, "sh", "-c", attempt)
		if u.ReadFile("~/data/file") != "changed\n" {
			t.Fatal("control: under a plain :ro volume the write no longer gets through, so this test shows nothing")
		}
		u.WriteFile("~/data/file", "original\n")
		u.Config(`profiles.shell.volumes = [{host = "~/data", container = "/data", mode = "ro"}]`)
		r := u.Inside("shell", attempt+`
			for dir in /usr /run/lazaret; do
				unshare -Urm sh -c "mount -o remount,rw,bind $dir; touch $dir/new" && echo "wrote $dir"
			done
			unshare -Urm sh -c 'mount -o remount,rw,bind /run/lazaret; chmod 777 /run/lazaret/escalate' && echo wrote client
			true`).Expect(0)
		if u.ReadFile("~/data/file") != "original\n" || strings.Contains(r.Stdout, "wrote") {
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
