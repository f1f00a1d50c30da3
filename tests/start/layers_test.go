package start

import (
	"testing"

	"lazaret/tests/lab"
)

func TestASandboxWritesOnlyItsOwnLayer(t *testing.T) {
	onEachOverlay(t, func(t *testing.T, d dev) {
		d.WriteFile("~/.inputrc", "copied\n")
		d.Config(profiles + "[profiles.copying]\nextends = 'box'\ncopy = ['~/.inputrc']\n")
		const planted = "/usr/local/bin/planted ~/planted"
		d.task("box", "a", "touch "+planted+"; rm /usr/bin/less; chown 42 ~/planted")
		d.task("box", "a", "ls "+planted+"; lacks /usr/bin/less")
		d.task("box", "b", "lacks "+planted+"; ls /usr/bin/less")
		d.in("other").task("box", "a", "lacks "+planted)
		d.Launch("discard", "a", "--yes").Expect(0)
		d.task("box", "a", "lacks "+planted)

		d.task("copying", "c", `is "$(cat ~/.inputrc)" copied`)
		d.run("lacks ~/.inputrc", "edit", "copying").Expect(0)
	})
}

func TestADiscardedTaskRunsNothingInAnotherProject(t *testing.T) {
	t.Parallel()
	for scope, leaks := range map[string]bool{"": false, "scope = 'profile'": true} {
		a := newDev(t)
		a.Config("[profiles.shell]\n" + scope)
		a.task("shell", "a", "git config --global core.fsmonitor 'touch /workspace/marker; false'")
		a.Launch("discard", "a", "--yes").Expect(0)
		b := a.in("b")
		b.Inside("shell", "git status -s").Expect(0)
		if b.Exists("marker") != leaks {
			t.Errorf("with %q, the command ran: %v", scope, !leaks)
		}
	}
}

func TestEditChangesTheProfileForLaterLaunchesOnly(t *testing.T) {
	onEachOverlay(t, func(t *testing.T, d dev) {
		d.WriteFile("lazaret.toml", "not even trusted")
		d.edit(`lacks /workspace; is "$PWD" /root; cp /usr/bin/true /usr/local/bin/tool; echo one >~/setting
			rm -r /usr/share/perl5 /usr/bin/less; mkdir /usr/share/perl5`)
		d.Sh("rm lazaret.toml")
		const first = `tool; is "$(cat ~/setting; ls -A /usr/share/perl5)" one; lacks /usr/bin/less ~/.local/bin/later`
		d.in("other").run(first, "box").Expect(0)
		d.task("box", "earlier", first+"; mkdir -p ~/.local/share; echo mine >>~/setting; rm /usr/local/bin/tool")

		d.Launch("box", "--branch", "--name", "running", "-d", "--", "sleep", "infinity").Expect(0)
		d.edit("echo two >>~/setting; rm /usr/local/bin/tool; mkdir -p ~/.local/bin; touch ~/.local/bin/later")
		d.run(first, "exec", "running").Expect(0)
		d.task("box", "later", `is "$(xargs <~/setting)" "one two"; lacks /usr/local/bin/tool; ls ~/.local/bin/later`)
		d.task("box", "earlier", `is "$(xargs <~/setting)" "one mine"; ls ~/.local/bin/later`).
			Expect(0, "files that earlier has changed", "/root/setting")

		// Nor does a launch that comes while the profile is being written see what is written after it.
		editing := d.Start("lazaret-launch", "edit", "box", "--", "sh", "-c", "echo ready; read -r _; echo three >>~/setting")
		editing.WaitFor("ready")
		d.Launch("box", "--branch", "--name", "meanwhile", "-d", "--", "sleep", "infinity").Expect(0)
		_ = editing.Stdin.Close()
		editing.Wait().Expect(0)
		d.run(`is "$(xargs <~/setting)" "one two"`, "exec", "meanwhile").Expect(0)
		d.task("box", "last", `is "$(xargs <~/setting)" "one two three"`)
		d.Launch("edit", "bare").Expect(125, "no persistent_dirs")
	})
}

const deb = `deb() { mkdir -p /tmp/$1/DEBIAN /tmp/$1/usr/bin; touch /tmp/$1/usr/bin/$1
		printf 'Package: %s\nVersion: 1\nArchitecture: all\nMaintainer: Lab <lab@example.com>\nDescription: a test\n' $1 >/tmp/$1/DEBIAN/control
		dpkg-deb -Zgzip --build /tmp/$1 /tmp/$1.deb; dpkg -i /tmp/$1.deb; }
	`

func TestPackagesOfEveryTierAreKnownToDpkg(t *testing.T) {
	t.Parallel()
	d := newDev(t)
	const image, foreign = "localhost/start-tiers:latest", "localhost/start-foreign:latest"
	d.task("box", "a", deb+"deb by-task")
	d.edit(deb + "deb by-edit; touch /usr/local/bin/tool")
	d.task("box", "a", "dpkg -s by-task by-edit")

	d.DeriveImage(image, lab.BaseImage, deb+"deb by-image")
	d.commit(`printf '[project]\nimage = "` + image + `"\n' >lazaret.toml`)
	d.task("box", "a", "dpkg -s by-task by-edit by-image; ls /usr/bin/by-task /usr/bin/by-edit /usr/bin/by-image")

	d.DeriveImage(foreign, lab.BaseImage, "echo ID=other >/usr/lib/os-release")
	d.commit(`printf '[project]\nimage = "` + foreign + `"\n' >lazaret.toml`)
	d.task("box", "b", "ls /usr/local/bin/tool; lacks /usr/bin/by-edit; ! dpkg -s by-edit").Expect(0, "another distribution")
}
