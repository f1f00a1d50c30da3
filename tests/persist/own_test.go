package persist

import (
	"strings"
	"testing"

	"lazaret/tests/lab"
)

func repository(u *lab.User) *lab.User {
	u.Sh("git init -q; git commit -q --allow-empty -m first")
	return u
}

func exactly(t *testing.T, r lab.Result, want string) {
	t.Helper()
	if got := strings.TrimSpace(r.Expect(0).Stdout); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func named(u *lab.User, profile, name, script string) lab.Result {
	u.T.Helper()
	return u.Launch(profile, "--name", name, "--", "sh", "-ec", script)
}

func TestOwnDirectoriesBelongToOneProjectAndName(t *testing.T) {
	u := repository(lab.New(t, lab.Podman4))
	u.Config(profile("box", lab.BaseImage, "/root") +
		"sandbox_dirs = ['/root/.chat', 'node_modules', '/etc/skel']\nsandbox_files = ['/root/.history']\n")
	u.WriteFile("node_modules/m", "host\n")
	named(u, "box", "a", `echo login >~/token; echo a >~/.chat/log; echo typed >>~/.history; echo inside >node_modules/m
		rm /etc/skel/.bashrc; mkdir ~/.chat/db; touch ~/.chat/db/f; chown -R 42 ~/.chat/db; chmod 700 ~/.chat/db`).Expect(0)
	const look = "echo $(cat ~/token ~/.history; ls ~/.chat node_modules -1 | grep -v :; ls -A /etc/skel | grep bashrc)"
	exactly(t, named(u, "box", "a", look+"; cat node_modules/m"), "login typed db log m\ninside")
	exactly(t, named(u, "box", "b", look), "login .bashrc")
	exactly(t, named(u.In("../other"), "box", "a", look), "login .bashrc")
	if got := u.ReadFile("node_modules/m"); got != "host\n" {
		t.Errorf("the host's node_modules holds %q", got)
	}

	u.Sh("mv $PWD $PWD-moved")
	u = u.In(u.Project + "-moved")
	exactly(t, named(u, "box", "a", look), "login typed db log m")
	u.Launch("discard", "a", "--yes").Expect(0)
	exactly(t, named(u, "box", "a", look), "login .bashrc")
	u.NothingLeft()
}

func TestWhatAnOwnDirectoryCoversStaysReachable(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	shared := profile("box", lab.BaseImage, "/root")
	u.Config(shared)
	u.Inside("box", "mkdir ~/.chat; echo earlier >~/.chat/log; ln -s /run/lazaret ~/.trap").Expect(0)

	u.Config(shared + "sandbox_dirs = ['/root/.chat']\n")
	u.Inside("box", "test ! -e ~/.chat/log").Expect(0, "/root/.chat", "lazaret-launch box --shared-state")
	if again := named(u, "box", "second", "true").Expect(0); strings.Contains(again.Stderr, "--shared-state") {
		t.Errorf("the user was told twice: %v", again)
	}
	exactly(t, u.Launch("box", "--shared-state", "--", "cat", "/root/.chat/log"), "earlier")

	u.Config(shared + "sandbox_dirs = ['/root/.trap']\n")
	u.Inside("box", "true").Expect(125, "symlink", "lazaret-launch box --shared-state -- rm -d /root/.trap")
	u.Launch("box", "--shared-state", "--", "rm", "-d", "/root/.trap").Expect(0)
	u.Inside("box", "true").Expect(0)

	u.Config(shared + "sandbox_dirs = ['deps']\n")
	u.Sh("ln -s /run/lazaret deps")
	u.Inside("box", "true").Expect(125, "deps", "symlink")
	u.NothingLeft()
}

func TestProjectScope(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	other := u.In("../other")
	const plant, look = "touch /usr/bin/planted ~/planted", "ls /usr/bin ~ | grep -c planted || true"
	u.Config(profile("box", lab.BaseImage, "/root", "/usr"))
	u.Inside("box", plant).Expect(0)
	exactly(t, other.Inside("box", look), "2") // the control

	u.Config(plainProfile("box", lab.BaseImage, "/root", "/usr") + "scope = 'project'\n")
	exactly(t, u.Inside("box", look+"; "+plant), "0")
	exactly(t, u.Inside("box", look), "2")
	exactly(t, other.Inside("box", look+"; "+plant), "0")

	u.Launch("reset", "box", "--project", "--yes").Expect(0, "deleted this project's layers")
	exactly(t, u.Inside("box", look), "0")
	exactly(t, other.Inside("box", look), "2")
	u.NothingLeft()
}

func TestProjectsWithDifferentImagesRunAtOnce(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.Config(profile("dev", lab.BaseImage, "/root", "/usr", "/var", "/etc"))
	u.DeriveImage(image, lab.BaseImage, "echo rust >/usr/flavour; mkdir -p ~/.cargo/bin; echo cargo >~/.cargo/bin/tool")
	detach(u, "dev", "usual")
	exec(u, "usual", "echo login >~/token; touch /usr/bin/usual").Expect(0)
	const look = "cat ~/token /usr/flavour ~/.cargo/bin/tool; test ! -e /usr/bin/usual"

	byFile := u.In("../by-file")
	byFile.WriteFile("lazaret.toml", "profiles.dev.image = '"+image+"'\n")
	byFile.Launch("trust", "--yes").Expect(0)
	exactly(t, byFile.Inside("dev", look+"; touch /usr/bin/mine"), "login\nrust\ncargo")

	byFlag := u.In("../by-flag")
	flag := []string{"--config", u.WriteFile("~/other.toml", "profiles.dev.image = '"+image+"'\n"), "dev", "--", "sh", "-ec"}
	byFlag.Launch(append(flag, look+"; test ! -e /usr/bin/mine; touch /usr/bin/flagged")...).
		Expect(0, "login\nrust\ncargo", "keeps tools of its own")
	exec(u, "usual", "test ! -e /usr/bin/mine -a ! -e /usr/flavour -a ! -e ~/.cargo/bin").Expect(0)

	// Each finds its tools again, also when the profile's are free.
	u.Launch("stop", "usual").Expect(0)
	byFile.Inside("dev", look+" -a -e /usr/bin/mine").Expect(0)
	byFlag.Launch(append(flag, look+" -a -e /usr/bin/flagged")...).Expect(0)
	u.Inside("dev", "test -e /usr/bin/usual").Expect(0)
	u.NothingLeft()
}
