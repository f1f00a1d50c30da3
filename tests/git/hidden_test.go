package git

import (
	"strings"
	"testing"

	"lazaret/tests/lab"
)

func (d *dev) isSuspended() bool { return strings.Contains(d.Launch("ps").Stdout, "suspended") }

// suspendedBy runs a script on the host, waits for the suspension that it causes, and resumes.
func (d *dev) suspendedBy(script string) {
	d.T.Helper()
	if d.isSuspended() {
		d.T.Fatalf("suspended before %q:\n%s", script, d.verb("logs"))
	}
	d.host(script)
	lab.Eventually(d.T, "the suspension after "+script, d.isSuspended)
	d.verb("resume").Expect(0)
}

func TestLikelySecretsAreHiddenByDefault(t *testing.T) {
	t.Parallel()
	d := newDev(t, inPlace)
	d.host(history + `mkdir tests api conf; echo fixture >tests/.env; git add -f tests; git commit -qm fixture
		echo K=made-up-1 >.env; ln .env twin; echo K=made-up-2 >conf/dev; ln -s ../conf/dev api/.env; echo plain >conf/plain`)
	const isBlind = `fails grep -Rs made-up . /tmp; grep -q fixture tests/.env;`
	first := d.inside(isBlind + `rm api/.env; mkdir conf/objects conf/refs; touch conf/HEAD
		mkdir own; echo PORT=1 >own/.env`)
	first.Expect(0, "look like secrets", `reveal = [".env", "conf/dev", "twin"]`)
	lacks(t, first, "history")
	d.host("rm -r conf/objects conf/refs conf/HEAD; fails grep -r made-up ~/.local/share/lazaret")

	d.start()
	d.Launch("cp", ".env", d.name+":/tmp/").Expect(125, "is hidden")
	d.Launch("cp", "conf", d.name+":/tmp/").Expect(0, "left out, since it is hidden: conf/dev")
	d.exec(isBlind + "grep -q PORT own/.env; test -e /tmp/conf/plain")
	d.stop()

	d.Config("[profiles.shell]\nreveal = [\"/.env\"]\ncopy = [\"conf/dev\"]\n")
	lacks(t, d.inside(`is "$(cat .env twin conf/dev | grep -c made-up)" 3`), "look like secrets")
}

func TestAPatternHidesASymlinksTargetFromCopy(t *testing.T) {
	t.Parallel()
	d := newDev(t, private)
	d.host(history + "mkdir conf; echo made-up >conf/dev; echo plain >conf/plain; ln -s conf/dev key")
	d.Config("[profiles.shell]\ncopy = [\"conf\"]\n")
	d.as("control", private).inside("grep -q made-up conf/dev")
	d.Config("[profiles.shell]\ncopy = [\"conf\"]\nhide = [\"key\"]\n")
	d.inside("test -e conf/plain -a ! -e conf/dev")
}

func TestWhatAppearsLaterSuspendsTheSandbox(t *testing.T) {
	t.Parallel()
	d := newDev(t, inPlace)
	d.Config("[profiles.shell]\nhide = [\"keys/\"]\n")
	d.host(history + "echo true >src/lint; git config alias.lint '!src/lint'; touch lazaret.toml; lazaret-launch trust --yes")
	d.host("echo K=1 >.env; echo fund=false >.npmrc; echo PORT=1 >.env.example; touch -d yesterday .env.example")
	d.start()
	d.host("echo K=2 >>.env; touch other; sed -i '' lazaret.toml")
	d.exec(`is "$(cat .env)" ""; cp .env.example src/.env; mv .env.example .env.local; echo 1 >draft; mv draft docs/.env
		mkdir -p made/keys; echo own >made/keys/k; echo '-----BEGIN PRIVATE KEY-----' >made/tls.key
		python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("own.sock")'`)
	d.suspendedBy("sed -i s/K/made-up/ .env")
	d.exec("grep -q made-up .env") // which is why
	d.suspendedBy("mkdir -p new/deep; echo K=1 >new/deep/.env")
	d.suspendedBy("sed -i s/true/false/ src/lint")
	d.suspendedBy("rmdir .vscode; mkdir .vscode")
	d.suspendedBy("mkdir keys; echo K >keys/k")
	d.suspendedBy("echo _authToken=1 >>.npmrc")
	d.suspendedBy(`python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("src/late.sock")'`)
	d.suspendedBy("git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),vendor")
	d.stop().Expect(0, ".env  (replaced on the host")
}

func TestALostProjectFileStillRestricts(t *testing.T) {
	t.Parallel()
	d := newDev(t, inPlace)
	d.host(history + `echo made-up >notes; printf '[project]\nhide = ["notes"]\nenv.GRANTED = "yes"\n' >lazaret.toml
		lazaret-launch trust --yes 2>/dev/null`)
	const look = `echo "[$(cat notes)${GRANTED-}]"`
	d.inside(look).Expect(0, "[yes]")
	d.Launch(d.args("--no-project-config", "--", "sh", "-c", look)...).Expect(0, "[]")
	d.host("rm lazaret.toml; mv ../project ../moved")
	d = d.in(d.Dir + "/moved")
	d.inside(look).Expect(0, "[]")
	d.Launch("trust", "--revoke").Expect(0)
	d.inside(look).Expect(0, "[made-up]")
}

func TestTheLaunchSaysWhatGitsObjectsHold(t *testing.T) {
	t.Parallel()
	d := newDev(t, private)
	d.host(history + `echo K=old >src/.env; git add -f src/.env; git commit -qm oops; git rm -q --cached src/.env
		git commit -qm untrack; echo K=new >src/.env; echo K=stashed >.env.local; git stash -qu; git stash pop -q
		echo K=never >.env; echo K=example | tee .env.example >.env.test; git add -f .env.example; git commit -qm example`)
	d.inside("git cat-file --batch-all-objects --batch >/tmp/all; grep -qa K=old /tmp/all; grep -qa K=stashed /tmp/all").
		Expect(0, "history or a stash, even a dropped one: .env.local, src/.env\n")
}

func TestTheProjectIsNoWayOut(t *testing.T) {
	t.Parallel()
	d := newDev(t, inPlace)
	d.host(history + `echo mine >~/outside; ln ~/outside linked; mkdir empty run
		for link in empty deep/absent; do git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),$link; done`)
	d.WriteFile("~/serve.py", `import itertools, os, socket, subprocess, sys, threading, time
for path in "run/server.sock", sys.argv[1] + "/server.sock", sys.argv[1] + "-ro/server.sock", sys.argv[1] + ".sock":
    server = socket.socket(socket.AF_UNIX); server.bind(path); server.listen(); globals()[path] = server
def come_and_go():
    for n in itertools.count():
        socket.socket(socket.AF_UNIX).bind(f"{sys.argv[1]}-ro/{n}")
        if n >= 5: os.unlink(f"{sys.argv[1]}-ro/{n - 5}")
        time.sleep(0.005)
threading.Thread(target=come_and_go, daemon=True).start()
sys.exit(subprocess.run(sys.argv[2:]).returncode)
`)
	d.host("mkdir ~/asked ~/asked-ro; ln ~/outside ~/asked/linked")
	d.Config(`profiles.shell.volumes = [{ host = "~/asked", container = "/asked", mode = "rw" },
		{ host = "~/asked-ro", container = "/ro", mode = "ro" }, { host = "~/asked.sock", container = "/asked.sock" }]`)
	script := prelude + `dial() { python3 -c "import socket; socket.socket(socket.AF_UNIX).connect('$1')"; }
		dial /asked.sock; git init -q elsewhere; touch /asked/.envrc; exec 2>/dev/null
		fails dial run/server.sock; fails dial /asked/server.sock; test -f /ro/server.sock; fails dial /ro/server.sock
		fails sh -c 'echo x >>linked'; fails sh -c 'echo x >>/asked/linked'; fails ln linked again
		for link in empty deep/absent; do fails git init -q $link; fails rm -r $link; done; fails mv deep gone`
	args := append([]string{d.Path("~/serve.py"), d.Path("~/asked"), "lazaret-launch"}, d.args("--", "sh", "-ec", script)...)
	d.Run("python3", args...).Expect(0, "linked  (a hard link)", "asked/.envrc  (new")
	d.host(`is "$(cat ~/outside)" mine; test ! -e deep`)
}
