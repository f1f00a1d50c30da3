package persist

import (
	"strings"
	"testing"

	"lazaret/tests/lab"
)

// onKernel refuses a launch whose layers the kernel cannot serve.
func onKernel(u *lab.User) *lab.User {
	u.Setenv("LAZARET_OVERLAY", "kernel")
	return u
}

// overlays counts the kernel's overlays of layers, once for each that any mount namespace of the lab holds.
func overlays(u *lab.User) int {
	return len(strings.Fields(u.Sh(`cat /proc/*/task/*/mountinfo 2>/dev/null | awk '/ - overlay lazaret-/ { print $3 }' | sort -u`)))
}

func TestLayersMoveBetweenTheTwoOverlays(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.Config(profile("dev", lab.BaseImage, "/usr", "/srv"))
	fuse, kernel := onFuse(u.With(t)), onKernel(u.With(t))
	const look = "cd /usr/share; ls -AR perl5 base-files misc fresh /srv; ls -A /usr/bin | grep -E '^(less|vi.*)$'; cat fresh/new"
	want := fuse.Inside("dev", `cd /usr/share; rm -r perl5 /usr/bin/less; mkdir perl5 fresh /srv/data; touch perl5/mine /srv/data/a
		rm base-files/motd; echo text >fresh/old; mv fresh/old fresh/new; mv /srv/data/a /srv/data/b; `+look).Expect(0).Stdout
	u.NothingLeft()
	if !u.Exists(store + "dev/usr_changes/share/perl5/.wh..wh..opq") {
		t.Fatal("fuse-overlayfs left nothing to convert")
	}
	exactly(t, kernel.Inside("dev", look), strings.TrimSpace(want))

	want = kernel.Inside("dev", "cd /usr/share; rm -r base-files /usr/bin/vim.tiny; mkdir base-files; "+look).Expect(0).Stdout
	exactly(t, fuse.Inside("dev", look), strings.TrimSpace(want))
	want = fuse.Inside("dev", "cd /usr/share; rm -r misc; mkdir misc; touch misc/last; "+look).Expect(0).Stdout
	exactly(t, kernel.Inside("dev", look), strings.TrimSpace(want))
	u.NothingLeft()
}

func TestSandboxesShareOneOverlayAndTheLastEndsIt(t *testing.T) {
	lab.Each(t, func(t *testing.T, u *lab.User) {
		u.Config(sharedShell + profile("dev", lab.BaseImage, "/usr"))
		detach(onKernel(u), "dev", "first")
		detach(u, "dev", "second")
		detach(u, "shell", "bystander") // its mount namespace holds a copy of the mount
		exec(u, "first", "echo one >/usr/shared").Expect(0)
		exec(u, "second", "cat /usr/shared; echo two >/usr/new; mv /usr/new /usr/shared").Expect(0, "one")
		exec(u, "first", "cat /usr/shared; echo three >/usr/shared").Expect(0, "two")
		u.Launch("stop", "first").Expect(0)
		exec(u, "second", "cat /usr/shared").Expect(0, "three")
		if overlays(u) != 1 || len(daemons(u)) != 0 {
			t.Errorf("%d overlays, and the daemons %v", overlays(u), daemons(u))
		}
		u.Launch("stop", "second").Expect(0)
		if overlays(u) != 0 {
			t.Error("the overlay is still mounted somewhere, so the next launch would mount its files twice")
		}
		u.Launch("stop", "bystander").Expect(0)
		u.NothingLeft()
	})
}
