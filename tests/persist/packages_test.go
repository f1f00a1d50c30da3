package persist

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"lazaret/tests/lab"
)

const image = "localhost/persist-test:latest"

// A mirror builds real packages in the project, and serves them from the lab's internet.
type mirror struct{ u *lab.User }

func newMirror(t *testing.T, u *lab.User) mirror {
	lab.DNS.Set(t, "mirror.example.com", lab.Internet)
	lab.World.HTTP(t, lab.At(lab.Internet, 80), http.FileServer(http.Dir(u.Mkdir("debs"))))
	return mirror{u}
}

// add builds debs/NAME_VERSION.deb. Names that start with DEBIAN/ are maintainer scripts; files in etc/ are conffiles.
func (m mirror) add(name, version, fields string, files map[string]string) {
	m.u.T.Helper()
	deb := name + "_" + version
	for path, content := range files {
		m.u.WriteFile("src/"+deb+"/"+path, content)
	}
	m.u.WriteFile("src/"+deb+"/DEBIAN/control",
		fmt.Sprintf("Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: Lab <lab@example.com>\n%sDescription: a test\n", name, version, fields))
	m.u.Sh(fmt.Sprintf(`cd src/%s; find usr -type f -exec md5sum {} + > DEBIAN/md5sums
		[ ! -d etc ] || find etc -type f -printf '/%%p\n' > DEBIAN/conffiles
		cd ../../debs; dpkg-deb --root-owner-group -Zgzip --build ../src/%[1]s %[1]s.deb
		{ dpkg-deb --field %[1]s.deb; echo Filename: %[1]s.deb; echo Size: $(stat -c %%s %[1]s.deb)
		echo SHA256: $(sha256sum < %[1]s.deb | cut -d' ' -f1); echo; } >> Packages`, deb))
}

// library builds a shared library whose one function returns its version.
func (m mirror) library(version string) {
	m.u.T.Helper()
	dir := m.u.Mkdir("src/libgreet_" + version + "/usr/lib")
	m.u.Sh(fmt.Sprintf(`echo 'int greet(void) { return %s; }' | gcc -xc -shared -fPIC -Wl,-soname,libgreet.so.1 -o %s/libgreet.so.1 -`, version, dir))
	m.add("libgreet", version, "", nil)
}

const useMirror = "echo 'deb [trusted=yes] http://mirror.example.com ./' > /etc/apt/sources.list\n"

func tool(name, version string) map[string]string {
	return map[string]string{"usr/bin/" + name: "#!/bin/sh\necho " + name + " " + version + "\n"}
}

func TestPackagesSurviveARestartAKillAndAnImageUpdate(t *testing.T) {
	lab.Each(t, func(t *testing.T, u *lab.User) {
		m := newMirror(t, u)
		m.library("1")
		m.library("2")
		u.Mkdir("src/hello_1/usr/bin")
		u.Sh(`echo 'int greet(void); int printf(const char *, ...); int main(void) { printf("hello from libgreet %d ", greet()); }' |
			gcc -o src/hello_1/usr/bin/hello -xc - -xnone src/libgreet_1/usr/lib/libgreet.so.1`)
		m.add("hello", "1", "Depends: libgreet\n", map[string]string{
			"DEBIAN/postinst": "#!/bin/sh\necho hello:x:901:901::/:/bin/false >> /etc/passwd\n", "usr/share/plugins/hello": "the user's",
		})
		for _, version := range []string{"1", "2", "3"} {
			files := tool("overtaken", version)
			files["etc/overtaken.conf"], files["usr/share/overtaken/only-in-"+version] = version+"\n", version
			m.add("overtaken", version, "", files)
			m.add("ahead", version, "", tool("ahead", version))
		}
		m.add("unwanted", "1", "", tool("unwanted", "1"))
		m.add("dropped", "1", "", tool("dropped", "1"))
		m.add("needy", "1", "Depends: dropped\n", tool("needy", "1"))
		m.add("newcomer", "1", "", map[string]string{"usr/share/plugins/newcomer": "the image's"})
		u.WriteFile("npm/package.json", `{"name": "from-npm", "version": "1.0.0", "bin": "main.js"}`)
		u.WriteFile("npm/main.js", "#!/usr/bin/env node\nconsole.log('npm works')\n")
		u.WriteFile("wheel/from_pip.py", "def main(): print('pip works')\n")
		for name, content := range map[string]string{
			"METADATA": "Metadata-Version: 2.1\nName: from-pip\nVersion: 1\n", "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
			"RECORD": "", "entry_points.txt": "[console_scripts]\nfrom-pip = from_pip:main\n",
		} {
			u.WriteFile("wheel/from_pip-1.dist-info/"+name, content)
		}
		u.Sh("cd wheel; python3 -m zipfile -c ../debs/from_pip-1-py3-none-any.whl *; cd ..; tar czf debs/from-npm.tgz npm")

		u.Config(profile("dev", image, "/root", "/usr", "/var", "/etc") +
			"volumes = [{ host = '" + lab.Cache + "/agents/node', container = '/opt/node', mode = 'ro' }]\n")
		const withNode = "PATH=$PATH:/opt/node/bin\n"
		u.DeriveImage(image, lab.BaseImage, useMirror+`cd /project/debs; dpkg -i libgreet_1.deb overtaken_1.deb ahead_1.deb unwanted_1.deb dropped_1.deb
			echo 1 | tee /etc/edited /etc/stable /etc/deleted; mkdir /usr/share/remade; touch /usr/share/remade/old`)
		u.Inside("dev", withNode+`apt-get -qq update; apt-get -qq install hello needy overtaken=2 ahead=3; apt-get -qq purge unwanted
			pip install --quiet --break-system-packages http://mirror.example.com/from_pip-1-py3-none-any.whl
			echo mine | tee /etc/edited /etc/stable; rm /etc/deleted; rm -r /usr/share/remade; mkdir /usr/share/remade`).Expect(0)

		detach(u, "dev", "doomed")
		exec(u, "doomed", withNode+"hello; npm install --global --prefix /usr/local --no-audit --no-update-notifier http://mirror.example.com/from-npm.tgz").
			Expect(0, "hello from libgreet 1")
		kill(t, append(append(lab.Processes("lazaret-keeper"), lab.Processes("runsc-sandbox")...), daemons(u)...))
		lab.Eventually(t, "the keeper ends", func() bool { return len(lab.Processes("lazaret-keeper")) == 0 })
		const everything = withNode + "hello; from-npm; from-pip; overtaken; ahead\n"
		detach(u, "dev", "survivor")
		exec(u, "survivor", everything).Expect(0, "hello from libgreet 1", "npm works", "pip works", "overtaken 2", "ahead 3")

		u.DeriveImage(image, lab.BaseImage, useMirror+`cd /project/debs; dpkg -i libgreet_2.deb overtaken_3.deb ahead_2.deb unwanted_1.deb newcomer_1.deb
			echo 2 | tee /etc/edited /etc/deleted; echo 1 > /etc/stable; echo newcomer:x:902:902::/:/bin/false >> /etc/passwd
			mkdir /usr/share/remade; touch /usr/share/remade/old /usr/share/remade/new`)
		u.In("../other").Inside("dev", "true").Expect(125, "the image has changed", "lazaret-launch stop survivor")
		u.Launch("stop", "survivor").Expect(0)

		updated := u.Inside("dev", everything+`dpkg-query -Wf '${Package}=${Version} ' ahead hello libgreet needy newcomer overtaken unwanted || true
			echo; echo $(ls /usr/share/plugins /usr/share/overtaken /usr/share/remade); echo conf $(cat /etc/overtaken.conf /etc/edited)
			id hello; id newcomer; test ! -e /etc/deleted -a ! -e /usr/bin/unwanted
			dpkg --audit; test -z "$(dpkg --verify hello libgreet overtaken ahead newcomer)"; dpkg -L overtaken | grep only-in-3; ! dpkg -s dropped || exit 9
			apt-get -qq --fix-broken install; dropped`).Expect(0,
			"hello from libgreet 2", "npm works", "pip works", "overtaken 3", "ahead 3",
			"ahead=3 hello=1 libgreet=2 needy=1 newcomer=1 overtaken=3 \n",
			"/usr/share/overtaken: only-in-3 /usr/share/plugins: hello newcomer /usr/share/remade: new\n", "conf 3 mine",
			"uid=901(hello)", "uid=902(newcomer)", "dropped 1",
			"hide its newer /etc/edited\n", "needy needs dropped")
		if u.Exists(store+"dev/usr_hidden.txt") || u.Exists(store+"dev/var_hidden.txt") || u.ReadFile(store+"dev/etc_hidden.txt") != "/etc/edited\n" {
			t.Errorf("only /etc/edited hides a newer file: %s", updated.Stderr)
		}
		if again := u.Inside("dev", "apt-get check").Expect(0); strings.Contains(again.Stderr, "image") {
			t.Errorf("the notices came twice: %v", again)
		}
		u.NothingLeft()
		for _, name := range []string{"resolv.conf", "hosts", "hostname", "dpkg/dpkg.cfg.d/lazaret"} {
			if u.Exists(store + "dev/etc_changes/" + name) {
				t.Errorf("/etc/%s was persisted", name)
			}
		}
	})
}

func TestPackageManagersTakeTurns(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	m := newMirror(t, u)
	for _, name := range []string{"slow", "stuck"} {
		files := tool(name, "1")
		files["DEBIAN/postinst"] = "#!/bin/sh\necho configuring " + name + "; until [ -e /root/finish-" + name + " ]; do sleep 0.2; done\n"
		m.add(name, "1", "", files)
	}
	m.add("quick", "1", "", tool("quick", "1"))
	m.add("direct", "1", "", tool("direct", "1"))
	u.Config(profile("dev", lab.BaseImage, "/root", "/usr", "/var", "/etc"))
	detach(u.In("../a"), "dev", "alpha")
	detach(u, "dev", "beta")
	start := func(name, script string) *lab.Process {
		return u.Start("lazaret-launch", "exec", name, "--", "sh", "-ec", script)
	}

	slow := start("alpha", useMirror+"apt-get -qq update; apt-get -qq install slow")
	slow.WaitFor("configuring slow")
	// Without turns nothing would stop a second dpkg: its own lock is held in alpha, yet free in beta.
	const tryLock = `python3 -c "import fcntl; fcntl.lockf(open('/var/lib/dpkg/lock', 'w'), fcntl.LOCK_EX | fcntl.LOCK_NB)"`
	exec(u, "alpha", tryLock).Expect(1)
	exec(u, "beta", tryLock).Expect(0)
	quick := start("beta", "apt-get -qq install quick")
	quick.WaitFor("waiting for the sandbox alpha,")
	exec(u, "beta", "apt list --installed slow; touch /root/finish-slow").Expect(0) // reading does not wait
	slow.Wait().Expect(0)
	quick.Wait().Expect(0)

	// A sandbox that ends in the middle of its turn gives it up.
	start("alpha", "apt-get -qq install stuck").WaitFor("configuring stuck")
	direct := start("beta", "/usr/bin/dpkg -i debs/direct_1.deb")
	direct.WaitFor("waiting for the sandbox alpha,")
	u.Launch("stop", "alpha").Expect(0)
	direct.Wait().Expect(0)
	exec(u, "beta", `touch /root/finish-stuck; dpkg --configure -a; dpkg-query -Wf '${Package} ${db:Status-Status}, ' direct quick slow stuck`).
		Expect(0, "direct installed, quick installed, slow installed, stuck installed")
	u.Launch("stop", "beta").Expect(0)
	u.NothingLeft()
}

func TestNestedMissingAndOddPaths(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.Config("[storage]\ndata_root = '~/a b,c\"d'\n" + profile("dev", image, "/opt", "/opt/in_image/deep", "/not/in/image", "/tmp", "/srv"))
	// Two layers: the second deletes, replaces and adds.
	u.DeriveImage(image+"-1", lab.BaseImage, "mkdir -p /opt/in_image/deep /opt/replaced; cd /opt; touch in_image/deep/a deleted replaced/old; chown 42:43 /srv")
	u.DeriveImage(image, image+"-1", "cd /opt; rm -r deleted replaced; mkdir replaced; touch replaced/new in_image/deep/b")
	u.Inside("dev", `echo $(find /opt -type f | sort); stat -c '%n %a %u:%g' /tmp /srv
		mkdir /opt/later; for dir in /opt /opt/later /opt/in_image/deep /not/in/image; do echo $dir > $dir/saved; done`).
		Expect(0, "/opt/in_image/deep/a /opt/in_image/deep/b /opt/replaced/new\n", "/tmp 1777 0:0", "/srv 755 42:43")
	for _, file := range []string{"opt_changes/saved", "opt_in%5Fimage_deep_changes/saved", "not_in_image_changes/saved"} {
		if !u.Exists("~/a b,c\"d/dev/" + file) {
			t.Errorf("%s is missing", file)
		}
	}
	// Listing a directory that was saved as part of its parent must not hide it.
	u.Config("[storage]\ndata_root = '~/a b,c\"d'\n" + profile("dev", image, "/opt/in_image/deep", "/opt/later", "/opt", "/not/in/image") +
		profile("link", image, "/lib") + profile("file", image, "/etc/passwd"))
	u.Inside("dev", "cat /opt/saved /opt/later/saved /opt/in_image/deep/saved /not/in/image/saved").
		Expect(0, "/opt\n/opt/later\n/opt/in_image/deep\n/not/in/image\n")
	u.Inside("link", "true").Expect(125, "cannot persist /lib", "symlink to usr/lib")
	u.Inside("file", "true").Expect(125, "/etc/passwd is not a directory")
	u.NothingLeft()
}

func TestAnUpdateFollowsNothingThatASandboxPlanted(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	victim := u.WriteFile("~/outside/victim", "the host's\n")
	outside := u.Path("~/outside")
	u.Config(profile("dev", image, "/usr", "/var", "/etc"))
	u.DeriveImage(image, lab.BaseImage, "true")
	u.Inside("dev", fmt.Sprintf(`sum=%s outside=%s
		ln -s $outside /usr/share/trap; ln -sf $outside/victim /etc/shadow; ln -s $outside/victim /var/lib/dpkg/status.lazaret-new
		rm -r /etc/skel; ln -s $outside /etc/skel
		head -c 100000 /dev/urandom >> /var/lib/dpkg/diversions; truncate -s 1T /etc/shells; touch "$(printf '/etc/\033[2Jname')"
		cd /var/lib/dpkg/info; for file in usr/share/trap/victim usr/../../../../../../outside/victim ..$outside/victim; do
			echo /$file >> sed.list; echo "$sum  $file" >> sed.md5sums; done
		printf '\nPackage: ../../../../../../../../../outside/victim\nStatus: install ok installed\n' >> ../status`,
		u.Sh("md5sum < "+victim+" | cut -d' ' -f1"), outside)).Expect(0)
	u.NothingLeft()
	// gVisor keeps a FIFO to itself, but another release may not.
	u.Sh("cd " + u.Path(store+"dev") + "; mkfifo etc_changes/gshadow")
	u.DeriveImage(image, lab.BaseImage, `mkdir /usr/share/trap; cd /etc; touch /usr/share/trap/victim skel/victim; echo x > "$(printf '\033[2Jname')"; echo new:x >> shadow`)
	result := u.Inside("dev", "true").Expect(0, "/usr/share/trap", "2Jname")
	if u.Sh("ls ~/outside; cat "+victim) != "victim\nthe host's" || strings.Contains(result.Stderr, "\033") {
		t.Errorf("the layer reached the host: %v", result)
	}

	for name, plant := range map[string]string{"passwd": "ln -sf " + victim, "group": "truncate -s 1T"} {
		u.Inside("dev", plant+" /etc/"+name).Expect(0)
		saved := u.Path(store + "dev/etc_changes/" + name)
		u.Inside("dev", "true").Expect(125, "/etc/"+name+" is not a plain file", "delete "+saved)
		u.NothingLeft()
		u.Must("rm", saved)
	}
	u.Inside("dev", "id; cat /etc/os-release; awk 'BEGIN { print 6 * 7 }'").Expect(0, "uid=0(root)", "Debian", "42") // two symlinks in /etc
	u.NothingLeft()
}

func TestAnotherStorageDriver(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.Sh("rm $XDG_RUNTIME_DIR/libpod $XDG_RUNTIME_DIR/containers ~/.config/containers/containers.conf")
	u.WriteFile("~/.config/containers/storage.conf", "[storage]\ndriver = 'vfs'\n")
	u.Sh(`echo 'int main(int n, char **v) { extern int puts(const char *), access(const char *, int), creat(const char *, int);
		if (!access("/data/in-image", 0)) puts("image"); if (!access("/data/saved", 0)) puts("saved"); creat("/data/saved", 0600); }' |
		gcc -static -xc -o main -; mkdir data; touch data/in-image; tar c main data | podman import --quiet - ` + image)
	u.Config(plainProfile("dev", image, "/data"))
	u.Launch("dev", "--", "/main").Expect(0, "image\n")
	u.Launch("dev", "--", "/main").Expect(0, "image\nsaved\n")
	u.NothingLeft()
	if mounted := u.Must("podman", "unshare", "podman", "image", "mount"); mounted != "" {
		t.Errorf("still mounted: %s", mounted)
	}
}

func TestAWarmLaunchAsksPodmanNothingAboutItsImage(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.Config(profile("dev", image, "/usr", "/var", "/etc") + profile("absent", "localhost/absent", "/usr"))
	u.WriteFile("~/spy/podman", "#!/bin/sh\necho \"$1\" >> "+u.Path("~/calls")+"\nexec "+u.Sh("command -v podman")+" \"$@\"\n")
	u.PrependPath("~/spy")
	asks := func(want string) bool {
		u.WriteFile("~/calls", "")
		u.Inside("dev", "cat /usr/version").Expect(0, want)
		return strings.Contains(u.ReadFile("~/calls"), "image\n")
	}
	for _, version := range []string{"one", "two"} {
		u.DeriveImage(image, lab.BaseImage, "echo "+version+" > /usr/version")
		if !asks(version) {
			t.Error("a new image must be looked up")
		}
		// A first launch imports the router's image, which counts as a change too.
		if asks(version); asks(version) {
			t.Error("a warm launch asked again")
		}
	}
	u.Inside("absent", "true").Expect(125, "localhost/absent is not in Podman's storage")
	u.NothingLeft()
}
