// Package persist tests persistent directories on the real binaries.
package persist

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lazaret/tests/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

const store = "~/.local/share/lazaret/"

// sharedShell has the sandboxes of the built-in profile write one layer, as those of profile's do.
const sharedShell = "[profiles.shell]\nscope = 'profile'\n"

func sharing(u *lab.User) *lab.User {
	u.Config(sharedShell)
	return u
}

// detach starts a sandbox that idles, and returns its name.
func detach(u *lab.User, profile, name string) string {
	u.T.Helper()
	u.Launch(profile, "--detach", "--name", name, "--", "sleep", "infinity").Expect(0, name)
	return name
}

func exec(u *lab.User, name, script string) lab.Result {
	u.T.Helper()
	return u.Launch("exec", name, "--", "sh", "-ec", script)
}

// onFuse has fuse-overlayfs serve every layer, as on a machine where the kernel's overlay does not work.
func onFuse(u *lab.User) *lab.User {
	u.Setenv("LAZARET_OVERLAY", "fuse")
	return u
}

func daemons(u *lab.User) []lab.Proc { return lab.Processes("fuse-overlayfs", u.Home) }

func kill(t *testing.T, processes []lab.Proc) {
	t.Helper()
	if len(processes) == 0 {
		t.Fatal("there is no such process to kill")
	}
	for _, p := range processes {
		_ = unix.Kill(p.PID, unix.SIGKILL)
	}
}

func TestHomeSurvivesARestart(t *testing.T) {
	for _, variant := range []lab.Variant{lab.Podman4, lab.Podman5, lab.Root} {
		t.Run(string(variant), func(t *testing.T) {
			u := sharing(lab.New(t, variant))
			u.Inside("shell", "echo token > ~/.login; echo gone > /var/tmp/scratch; stat -c %a ~").Expect(0, "700")
			u.In("../elsewhere").Inside("shell", "cat ~/.login; test ! -e /var/tmp/scratch").Expect(0, "token")
			u.NothingLeft()
			if saved := u.ReadFile(store + "shell/root_changes/.login"); saved != "token\n" {
				t.Errorf("the layer holds %q", saved)
			}
			u.Sh("cd " + u.Path(store+"shell") + "; test -d root_work -a -d root_merged -a $(stat -c %a .) = 700")
		})
	}
}

func TestSandboxesShareOneDaemonAndTheLastEndsIt(t *testing.T) {
	lab.Each(t, func(t *testing.T, u *lab.User) {
		onFuse(u).Config(sharedShell + "[profiles.other]\nimage = 'host'\n")
		detach(u, "shell", "first")
		detach(u.In("../second"), "shell", "second")
		detach(u.In("../third"), "other", "bystander") // its mount namespace holds a copy of the mount
		exec(u, "second", "test ! -e ~/.login").Expect(0)
		exec(u, "first", "echo one > ~/.login").Expect(0)
		exec(u, "second", "cat ~/.login; echo two > ~/.new; mv ~/.new ~/.login").Expect(0, "one")
		exec(u, "first", "cat ~/.login").Expect(0, "two")
		exec(u, "bystander", "test ! -e ~/.login").Expect(0)

		u.Launch("stop", "first").Expect(0)
		exec(u, "second", "echo three >> ~/.login; cat ~/.login").Expect(0, "two\nthree")
		if found := daemons(u); len(found) != 1 {
			t.Errorf("want one daemon, have %v", found)
		}
		u.Launch("stop", "second").Expect(0)
		if found := daemons(u); len(found) != 0 {
			t.Errorf("after the last sandbox of the profile: %v", found)
		}
		u.Launch("stop", "--all").Expect(0)
		u.NothingLeft()
	})
}

func TestAKilledDaemonEndsItsSandboxesAndLosesNothing(t *testing.T) {
	u := sharing(onFuse(lab.New(t, lab.Podman4)))
	var sandboxes []*lab.Process
	for _, name := range []string{"starter", "joiner"} {
		// The file stays open, so nothing has flushed it.
		p := u.In("../"+name).Start("lazaret-launch", "shell", "--", "sh", "-c", "exec 3>>~/log; echo "+name+" >&3; echo written; sleep infinity")
		p.WaitFor("written")
		sandboxes = append(sandboxes, p)
	}
	kill(t, daemons(u))
	for _, p := range sandboxes {
		p.Wait().Expect(125, "fuse-overlayfs process that served /root has ended", "launch again")
	}
	u.Inside("shell", "cat ~/log").Expect(0, "starter\njoiner")
	u.NothingLeft()
}

func TestAKilledKeepersDaemonIsReaped(t *testing.T) {
	u := sharing(onFuse(lab.New(t, lab.Podman4)))
	detach(u, "shell", "doomed")
	exec(u, "doomed", "echo kept > ~/file").Expect(0)
	kill(t, lab.Processes("lazaret-keeper"))
	lab.Eventually(t, "the keeper ends", func() bool { return len(lab.Processes("lazaret-keeper")) == 0 })
	if len(daemons(u)) != 1 {
		t.Fatal("the daemon should outlive a killed keeper")
	}
	u.Launch("stop", "--all").Expect(0)
	u.NothingLeft()
	u.Inside("shell", "cat ~/file").Expect(0, "kept")
}

func TestAFullDisk(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.SmallDisk("~/small", 8)
	u.Config("[storage]\ndata_root = '~/small/data'\n[profiles.late]\nimage = 'host'\npersistent_dirs = ['/root']\n")
	u.Inside("shell", "echo precious > ~/login; head -c 20000000 /dev/zero > ~/big").Expect(1, "No space left on device", "is full")
	u.Sh("cat /dev/zero >~/small/rest 2>/dev/null || true") // gVisor has given its scratch space back
	u.Inside("late", "true").Expect(125, "is full", "free some space")
	// The way out is open: the profile still starts, and the user can delete inside.
	u.Inside("shell", "rm ~/big; echo more >> ~/login; cat ~/login").Expect(0, "precious\nmore")
	u.Inside("late", "true").Expect(0)
	u.NothingLeft()
}

func TestRefusals(t *testing.T) {
	u := sharing(lab.New(t, lab.Podman4))
	u.Inside("shell", "echo kept > ~/file").Expect(0)
	u.NothingLeft()

	outside := u.WriteFile("~/outside/secret", "the host's")
	for _, name := range []string{"root_changes", "root_work", "root_work/work", "root_merged"} {
		dir := u.Path(store + "shell/" + name)
		u.Sh(fmt.Sprintf("mv %s %[1]s.real; ln -s ~/outside %[1]s", dir))
		u.Inside("shell", "true").Expect(125, dir+" is not a real directory")
		u.Sh(fmt.Sprintf("rm %s; mv %[1]s.real %[1]s", dir))
	}
	if entries, _ := os.ReadDir(u.Path("~/outside")); len(entries) != 1 || u.ReadFile(outside) != "the host's" {
		t.Errorf("the symlinks' target was changed: %v", entries)
	}

	u.WriteFile(store+".layers/shell/format", "2\n")
	u.Inside("shell", "true").Expect(125, "saved by a newer Lazaret", "upgrade")
	u.Launch("reset", "shell", "--yes").Expect(125, "saved by a newer Lazaret")
	u.WriteFile(store+".layers/shell/format", "1\n")

	u.Config("[profiles.shell]\npersistent_dirs = ['/usr/local']\n")
	u.Inside("shell", "true").Expect(125, "/usr/local", "host")
	u.Config("[profiles.shell]\nvolumes = [{ host = '{profile_dir}', container = '/data' }]\n")
	u.Inside("shell", "true").Expect(125, "hint")

	sharing(u)
	u.WriteFile("~/broken/fuse-overlayfs", "#!/bin/sh\necho 'fuse: device not found' >&2; exit 1\n")
	broken := onFuse(u.With(t))
	broken.PrependPath("~/broken")
	broken.Inside("shell", "true").Expect(125, "fuse-overlayfs does not run", "fuse: device not found")

	u.Inside("shell", "cat ~/file").Expect(0, "kept")
	u.NothingLeft()
}

func TestReset(t *testing.T) {
	lab.Each(t, func(t *testing.T, u *lab.User) {
		sharing(u).Launch("reset", "shell").Expect(0, "has saved nothing")
		u.Launch("reset", "../..", "--yes").Expect(125)
		outside := u.WriteFile("~/outside/file", "the host's")
		detach(u, "shell", "busy")
		exec(u, "busy", "mkdir ~/locked; touch ~/locked/f; chown -R 42:42 ~/locked; chmod 0 ~/locked; ln -s "+u.Path("~/outside")+" ~/link").Expect(0)
		u.Launch("reset", "shell", "--yes").Expect(125, "in use by busy", "lazaret-launch stop busy")
		u.Launch("stop", "busy").Expect(0)
		u.Launch("reset", "shell").Expect(125, "--yes")

		terminal := u.Terminal("lazaret-launch reset shell")
		terminal.WaitFor("changes to /root", "[y/N]")
		terminal.Enter("")
		terminal.WaitFor("nothing was deleted")
		if !u.Exists(store + "shell/root_changes/locked") {
			t.Fatal("deleted without a yes")
		}
		terminal.Enter("clear; lazaret-launch reset shell")
		terminal.WaitUntil("asks again", func(s string) bool { return strings.Contains(s, "[y/N]") && !strings.Contains(s, "nothing was") })
		terminal.Enter("y")
		terminal.WaitFor("deleted /")
		if u.Exists(store+"shell") || !u.Exists(outside) {
			t.Error("reset must delete the profile's directory, and nothing that it links to")
		}
		u.Inside("shell", "test -z \"$(ls -A ~)\"").Expect(0)
		u.Launch("reset", "shell", "--yes").Expect(0, "deleted") // at once, while the keeper may still be tearing down
		u.NothingLeft()
	})
}

func TestSixteenSandboxesOverTwoProfiles(t *testing.T) {
	u := onFuse(lab.New(t, lab.Podman4))
	u.Config(sharedShell + profile("full", lab.BaseImage, "/root", "/usr", "/var", "/etc"))
	// Each waits until it sees the marks of all eight of its profile, so they really run together.
	const script = `mkdir -p ~/marks; cp id ~/marks/$(cat id)
		until [ $(cat ~/marks/* | wc -l) -ge 8 ]; do sleep 0.5; done; echo seen $(cat ~/marks/*); read -r _ || true`
	var sandboxes []*lab.Process
	for i := range 16 {
		project := u.In(fmt.Sprint("../p", i))
		project.WriteFile("id", fmt.Sprintf("%x\n", i))
		sandboxes = append(sandboxes, project.Start("lazaret-launch", []string{"shell", "full"}[i%2], "--", "sh", "-ec", script))
	}
	for i, p := range sandboxes {
		p.WaitFor([]string{"seen 0 2 4 6 8 a c e\n", "seen 1 3 5 7 9 b d f\n"}[i%2])
	}
	if found := daemons(u); len(found) != 5 {
		t.Errorf("want one daemon for each of five layers, have %v", found)
	}
	for _, p := range sandboxes {
		_ = p.Stdin.Close()
	}
	for _, p := range sandboxes {
		p.Wait().Expect(0)
	}
	u.NothingLeft()
}

// profile is one whose sandboxes share its layers.
func profile(name, image string, dirs ...string) string {
	return plainProfile(name, image, dirs...) + "scope = 'profile'\n"
}

func plainProfile(name, image string, dirs ...string) string {
	return fmt.Sprintf("[profiles.%s]\nimage = %q\npersistent_dirs = ['%s']\n", name, image, strings.Join(dirs, "', '"))
}
