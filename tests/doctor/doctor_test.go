// Package doctor breaks the lab's machine in one way at a time, and reads what doctor and a launch say.
package doctor

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lazaret/tests/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAHealthyMachine(t *testing.T) {
	for _, variant := range []lab.Variant{lab.Podman4, lab.Podman5, lab.Root} {
		t.Run(string(variant), func(t *testing.T) {
			u := lab.New(t, variant)
			report := u.Launch("doctor").Expect(0, "ran a command under gVisor", "This machine is ready").Stdout
			t.Log("\n" + report)
			for _, check := range []string{"Podman", "runsc", "runc", "/dev/fuse", "/dev/net/tun", "user namespaces", "storage driver", "nftables", "sandbox"} {
				if !strings.Contains(report, "ok    "+check) {
					t.Errorf("%s did not pass", check)
				}
			}
			if warned := strings.Contains(report, "as an ordinary user"); warned != (variant == lab.Root) {
				t.Errorf("warned of root: %v", warned)
			}
			u.NothingLeft()
			if left, _ := filepath.Glob("/tmp/lazaret-doctor*"); len(left) > 0 || u.Exists("~/.local/share/lazaret") {
				t.Errorf("the trial left files: %v", left)
			}
		})
	}
}

// cover puts a file over path until the test ends.
func cover(t *testing.T, path, with string) {
	t.Helper()
	must(t, unix.Mount(with, path, "", unix.MS_BIND, ""))
	t.Cleanup(func() { must(t, unix.Unmount(path, unix.MNT_DETACH)) })
}

// without gives the user a PATH that has every program but these.
func without(u *lab.User, names ...string) {
	dir := u.Mkdir("~/bin")
	for _, from := range filepath.SplitList(u.Getenv("PATH")) {
		entries, _ := os.ReadDir(from)
		for _, entry := range entries {
			if !slices.Contains(names, entry.Name()) {
				_ = os.Symlink(filepath.Join(from, entry.Name()), filepath.Join(dir, entry.Name())) // the first of a name wins
			}
		}
	}
	u.Setenv("PATH", dir)
}

func closeDevice(t *testing.T, path string) {
	t.Helper()
	must(t, os.Chmod(path, 0o600)) // the lab's own node
	t.Cleanup(func() { must(t, os.Chmod(path, 0o666)) })
}

// ownPodman gives the user a storage and a user namespace that no other test has used.
func ownPodman(u *lab.User, driver string) {
	u.Sh("rm $XDG_RUNTIME_DIR/libpod $XDG_RUNTIME_DIR/containers ~/.config/containers/containers.conf")
	u.WriteFile("~/.config/containers/storage.conf", "[storage]\ndriver = \""+driver+"\"\n")
}

func runscInUse(t *testing.T, u *lab.User) string {
	t.Helper()
	return regexp.MustCompile(`(?m)^ok +runsc +\d+ (.*)$`).FindStringSubmatch(u.Launch("doctor").Stdout)[1]
}

func TestEachFaultGetsItsFixFromDoctorAndFromALaunch(t *testing.T) {
	healthy := lab.New(t, lab.Podman4)
	runsc := runscInUse(t, healthy)
	for name, fault := range map[string]struct {
		cause, fix string
		inflict    func(*testing.T, *lab.User)
	}{
		"no Podman": {"podman is not installed", "install podman", func(_ *testing.T, u *lab.User) { without(u, "podman") }},
		"no fuse-overlayfs": {"fuse-overlayfs is not installed", "install fuse-overlayfs",
			func(_ *testing.T, u *lab.User) { without(u, "fuse-overlayfs") }},
		"closed fuse": {"you may not open /dev/fuse", "sudo chmod 666 /dev/fuse", func(t *testing.T, _ *lab.User) { closeDevice(t, "/dev/fuse") }},
		"closed tun": {"you may not open /dev/net/tun", "sudo chmod 666 /dev/net/tun",
			func(t *testing.T, _ *lab.User) { closeDevice(t, "/dev/net/tun") }},
		"no newuidmap": {"newuidmap is not installed", "install uidmap", func(_ *testing.T, u *lab.User) {
			ownPodman(u, "overlay")
			without(u, "newuidmap")
		}},
		"old runsc": {"is gVisor 20240729, and Lazaret needs 20260224", "gvisor.dev", func(t *testing.T, u *lab.User) {
			u.Inside("shell", "true").Expect(0) // its verdict on the good one is now cached
			u.NothingLeft()
			cover(t, runsc, u.WriteFile("~/runsc", "#!/bin/sh\necho runsc version 0.0~20240729.0\n"))
		}},
		"broken storage": {"Podman cannot", "until this works", func(_ *testing.T, u *lab.User) { ownPodman(u, "nonesuch") }},
	} {
		t.Run(name, func(t *testing.T) {
			u := lab.New(t, lab.Podman4)
			u.Setenv("LAZARET_OVERLAY", "fuse") // or this launch would need none
			fault.inflict(t, u)
			u.Launch("doctor").Expect(125, "FAIL", fault.cause, fault.fix)
			u.Inside("shell", "true").Expect(125, fault.cause, fault.fix)
		})
	}
	healthy.NothingLeft()
}

// The fix is typed as printed, and must work.
func TestTheFixForMissingRanges(t *testing.T) {
	for _, path := range []string{"/etc/subuid", "/etc/subgid"} {
		before, err := os.ReadFile(path)
		must(t, err)
		must(t, os.WriteFile(path, []byte("someone:100000:65536\n"), 0o644))
		t.Cleanup(func() { must(t, os.WriteFile(path, before, 0o644)) })
	}
	u := lab.New(t, lab.Podman4)
	ownPodman(u, "overlay")
	const fix = "usermod --add-subuids 165536-231071 --add-subgids 165536-231071 lab4"
	u.Inside("shell", "true").Expect(125, "lab4 lacks a range of 65536 ids", "sudo "+fix+" && podman system migrate")
	lab.New(t, lab.Root).Sh(fix)
	u.Launch("doctor").Expect(125, "made before your subuid ranges", "podman system migrate")
	u.Must("podman", "system", "migrate")
	u.Launch("doctor").Expect(0)
}

func TestUserNamespacesSwitchedOff(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	// The setting is the whole machine's, so the lab only shows another value.
	cover(t, "/proc/sys/user/max_user_namespaces", u.WriteFile("~/zero", "0\n"))
	u.Launch("doctor").Expect(125, "user.max_user_namespaces is 0", "sysctl", "skip  nftables")
}

func TestDoctorNamesTheOverlay(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.Launch("doctor").Expect(0, "ok    layers           the kernel's overlay")
	u.SmallDisk("~/memory", 8)
	u.Config("storage.data_root = '~/memory/data'")
	u.Launch("doctor").Expect(0, "warn  layers           fuse-overlayfs", "is not on ext4")
	u.Setenv("LAZARET_OVERLAY", "quick")
	u.Launch("doctor").Expect(125, "FAIL  layers", "kernel or fuse")
}

func TestASlowStorageDriverIsOnlyAWarning(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	ownPodman(u, "vfs")
	u.Launch("doctor").Expect(0, "warn  storage driver", `driver = "overlay"`, "ok    sandbox")
}

func TestTheTrialReportsWhatNoCheckSees(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.Config("[storage]\ndata_rot = '/x'\n")
	u.Launch("doctor").Expect(125, "FAIL  sandbox", "data_rot", "data_root")
}
