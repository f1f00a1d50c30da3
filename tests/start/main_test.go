// Package start tests what a sandbox starts from: the profile's layer, the set-up's result, and its own layer.
package start

import (
	"fmt"
	"strings"
	"testing"

	"lazaret/tests/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

const (
	data = "~/.local/share/lazaret/"
	// box keeps everything, as the agents' profiles do, and bare keeps nothing.
	profiles = "[profiles.box]\nimage = '" + lab.BaseImage + "'\npersistent_dirs = ['/root', '/usr', '/var', '/etc']\n" +
		"[profiles.bare]\nimage = '" + lab.BaseImage + "'\n"
)

// dev is a user in a repository.
type dev struct{ *lab.User }

func newDev(t *testing.T) dev { return newDevOn(t, lab.Podman4) }

func newDevOn(t *testing.T, variant lab.Variant) dev {
	d := dev{lab.New(t, variant)}
	d.Config(profiles)
	d.Sh("git init -q; echo hi >README; git add .; git commit -qm first")
	return d
}

func onEachOverlay(t *testing.T, test func(t *testing.T, d dev)) {
	t.Parallel()
	for _, overlay := range []string{"kernel", "fuse"} {
		t.Run(overlay, func(t *testing.T) {
			t.Parallel()
			d := newDev(t)
			d.Setenv("LAZARET_OVERLAY", overlay)
			test(t, d)
		})
	}
}

func (d dev) in(project string) dev {
	other := dev{d.In("../" + project)}
	other.Sh("git init -q; git commit -q --allow-empty -m first")
	return other
}

// commit runs a script on the host, commits what it did, and trusts the project's file.
func (d dev) commit(script string) {
	d.T.Helper()
	d.Sh(script + "\ngit add -A; git commit -q --allow-empty -m change; [ ! -e lazaret.toml ] || lazaret-launch trust --yes 2>&1")
}

func (d dev) withSetup(command, more string) {
	d.T.Helper()
	d.WriteFile("lazaret.toml", fmt.Sprintf("[project]\nsetup = %q\nsetup_inputs = ['lock']\n%s", command, more))
	d.commit("echo 1 >lock")
}

const checks = `is() { [ "$1" = "$2" ] || { echo "got '$1', want '$2'" >&2; return 1; }; }
	lacks() { for f; do [ ! -e "$f" ] || { echo "$f exists" >&2; return 1; }; done; }
	`

func (d dev) run(script string, args ...string) lab.Result {
	d.T.Helper()
	return d.Launch(append(args, "--", "sh", "-ec", checks+script)...)
}

// task runs a script in a private checkout, which must succeed.
func (d dev) task(profile, name, script string) lab.Result {
	d.T.Helper()
	return d.run(script, profile, "--branch", "--name", name).Expect(0)
}

func (d dev) edit(script string) lab.Result {
	d.T.Helper()
	return d.run(script, "edit", "box").Expect(0)
}

func silentOn(t *testing.T, r lab.Result, text string) {
	t.Helper()
	if strings.Contains(r.Stderr, text) {
		t.Errorf("%q should not be said: %v", text, r)
	}
}
