package git

import (
	"fmt"
	"strings"
	"testing"

	"lazaret/tests/lab"
	"lazaret/tests/nest"
)

// arm makes a repository whose status touches the marker.
func (d *dev) arm() string {
	return "MARK=" + d.Path("~/marker") + `
		arm() { git init -q "$1"; git -C "$1" config core.fsmonitor "touch $MARK #"; }
	`
}

// runsMarker runs git status in every directory, and reports whether that touched the marker.
func (d *dev) runsMarker() bool {
	d.T.Helper()
	d.host(`rm -f ~/marker; find . -name objects -prune -o -name refs -prune -o -type d -print |
		while read -r dir; do git -C "$dir" status >/dev/null 2>&1 || true; done`)
	return d.Exists("~/marker")
}

func TestRandomNestsAreDisarmed(t *testing.T) {
	t.Parallel()
	d := newDev(t, inPlace)
	d.host(history)
	d.start()
	// Only the exit scan looks among installed packages.
	script := d.arm() + "mkdir node_modules; cd node_modules; git init -q --bare r; arm r/hooks/in\n"
	for seed := range 3 {
		script += fmt.Sprintf("mkdir s%d; (cd s%[1]d\n%s)\n", seed, nest.Script().Example(seed))
	}
	d.exec(script + "python3 -m venv --without-pip ../.venv")
	if !d.runsMarker() {
		t.Fatal("the control runs nothing")
	}
	d.host(`mv "$PWD" ../renamed`)
	d = d.in(d.Dir + "/renamed")
	result := d.stop().Expect(0, "disarmed")
	lacks(t, result, "NOT FINISHED", ".venv")
	if d.runsMarker() {
		t.Fatalf("git status ran the sandbox's command after %s", result)
	}
}

func TestANewRepositoryIsDisarmedWhileTheSandboxRuns(t *testing.T) {
	t.Parallel()
	d := newDev(t, inPlace)
	d.host(history)
	d.start()
	// The control lies among installed packages, which are not watched.
	d.exec(d.arm() + `git init -q plain; arm node_modules/p; arm src; git init -q later; ln later/.git/config node_modules/twin`)
	lab.Eventually(t, "src to be disarmed", func() bool { return d.Exists("src/.git/config.lazaret-disarmed") })
	d.exec("cat node_modules/p/.git/config >node_modules/twin") // of which no watch hears
	lab.Eventually(t, "later to be disarmed", func() bool { return d.Exists("later/.git/config.lazaret-disarmed") })
	d.host(`git -C src status; git -C later status; fails test -e ~/marker; git -C node_modules/p status; rm ~/marker`)
	d.exec(`for r in plain src; do git -C $r -c user.name=a -c user.email=a@b commit -q --allow-empty -m usable; done`)

	d.suspendedBy("git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),node_modules/p")
	lab.Eventually(t, "the submodule to be disarmed", func() bool {
		return d.Exists("node_modules/p/.git/config.lazaret-disarmed")
	})
	d.exec(`(while :; do cp src/.git/config.lazaret-disarmed src/.git/config; sleep .1; done) >/dev/null 2>&1 &`)
	lab.Eventually(t, "the suspension", d.isSuspended)
	lacks(t, d.stop().Expect(0, "src/.git/config  (sets core.fsmonitor)", "later/.git/config"), "plain")
	if d.runsMarker() {
		t.Fatal("git status ran the sandbox's command")
	}
}

func TestAnUnfinishedScanIsLoudAndTriedAgain(t *testing.T) {
	t.Parallel()
	d := newDev(t, inPlace)
	d.host(history)
	d.inside("mkdir -p "+strings.Repeat("d/", 260)).Expect(0, "NOT FINISHED", "nested too deeply")
	d.Launch("check").Expect(0, "NOT FINISHED")
	d.host("rm -r d")
	d.Launch("ps").Expect(0, "now complete")
	lacks(t, d.Launch("ps").Expect(0), "check")
}

func TestHide(t *testing.T) {
	bothModes(t, func(t *testing.T, d *dev) {
		d.host(history + `mkdir api keys; echo K=made-up | tee .env api/.env keys/k .env.local >/dev/null
			git add -f api keys .env.local; git commit -qm keys`)
		d.Config("[profiles.shell]\nhide = [\".env\", \"keys/\"]\n")
		d.inside(`exec 2>/dev/null; is "$(cat .env api/.env keys/*)" ""; grep -q made-up .env.local
			for file in api/.env keys/k keys/new; do fails sh -c "echo x >$file"; done
			fails rm -f api/.env; fails mv api b; fails mv keys b; fails ln api/.env link
			is "$(unshare -Urm sh -c 'umount api/.env keys; mkdir /tmp/w; mount --bind . /tmp/w
				cat api/.env keys/* /tmp/w/api/.env /tmp/w/keys/*; echo tried')" tried
			clean; echo more >>a.txt; git commit -qam more; git stash -qu; git reset -q --hard`).
			Expect(0, "still read them in git's history: api/.env, keys/k")
		d.host(`is "$(cat .env api/.env keys/k | uniq)" K=made-up; is "$(git diff --name-only HEAD ` + d.branch + `)" a.txt`)
	})
}

func TestUnmountingAMaskUncoversNothing(t *testing.T) {
	t.Parallel()
	d := newDev(t, inPlace)
	d.host(history + "mkdir .vscode; echo mine >.vscode/settings.json")
	result := d.inside(`unshare -Urm sh -c 'umount -l .vscode .git; mkdir /tmp/w; mount --bind . /tmp/w
		for top in . /tmp/w; do echo task >$top/.vscode/tasks.json; echo hook >$top/.git/hooks/pre-commit; done
		echo tried' 2>/dev/null`).Expect(0, "tried")
	if d.Exists(".vscode/tasks.json") || d.Exists(".git/hooks/pre-commit") {
		t.Fatal(result)
	}
}

func TestNestedWorktreesAndWhatTheyName(t *testing.T) {
	t.Parallel()
	d := newDev(t, inPlace)
	d.host(history + `mkdir tools; for s in a b c; do echo true >tools/$s; done; git add .; git commit -qm tools
		git config alias.ship '!tools/a'; git config difftool.x.cmd 'tools/b $LOCAL'; git config unheard.of ./tools/c
		git worktree add -q -b topic users; echo staged >users/s; git -C users add s
		git init -q dep; git init -q --bare dep/.git/modules/m
		git config -f dep/.git/modules/m/config remote.o.url https://me:made-up@example.test/r`)
	check := d.watch()
	lacks(t, d.inside(`for file in tools/* users/tools/*; do fails sh -c "echo x >>$file" 2>/dev/null; done
		fails grep -r made-up dep
		is "$(git -C users status --porcelain)" "A  s"; git -C users commit -qm topic
		git worktree add -q -b own own`), "disarmed")
	d.expectSubject(d.remote("topic"), "topic")
	d.inside(`is "$(git -C users log -1 --format=%s)" topic; git -C own status >/dev/null`)
	check()
	d.host("commit moved")
	d.inside(`is "$(git -C own status --porcelain)" ""; git worktree remove own; test -n "$(git -C users diff --cached)"`)
	d.host(`fails test -e own; is "$(git -C users status --porcelain)" "A  s"`)
}

func TestARepositoryInAVolumeIsGuarded(t *testing.T) {
	t.Parallel()
	d := newDev(t, private)
	d.host(history + "git clone -q . ../v; git -C ../v remote set-url origin https://me:made-up@example.test/r")
	d.Config("[profiles.shell]\nvolumes = [{ host = \"" + d.Dir + "/v\", container = \"/v\", mode = \"rw\" }]\n")
	d.Launch("check", "shell").Expect(0, "holds a git repository", "rewrite or delete its history")
	d.inside(d.arm()+`cd /v; commit work; fails grep made-up .git/config; exec 2>/dev/null
		fails git config a.b c; fails touch .git/hooks/pre-commit; fails mv .git old
		object=$(git rev-parse HEAD~ | sed 's|..|&/|'); test -e .git/objects/$object; fails chmod u+w .git/objects/$object
		arm c; echo ../c/.git >.git/commondir`).Expect(0, "/v/.git/commondir")
	volume := d.in(d.Dir + "/v")
	volume.expectSubject("HEAD", "work")
	if volume.runsMarker() {
		t.Fatal("git status ran the sandbox's command")
	}
}

func TestASandboxsRepositoryShedsNoRules(t *testing.T) {
	t.Parallel()
	d := newDev(t, inPlace)
	d.host(history + `printf '[profiles.shell.env]\nRULES = "hold"\n' >lazaret.toml; lazaret-launch trust --yes 2>/dev/null`)
	src := d.in(d.Path("src"))
	src.inside("git init -q .")
	src.inside(`is "$RULES $PWD" "hold /workspace/src"`).Expect(0, "appeared while a sandbox", "trust --repository")
	src.Launch("trust", "--repository").Expect(0, "project of its own")
	lacks(t, src.Launch("check", "shell").Expect(0), "RULES")
}

func TestADatabaseThatTheHostHasOpenLosesNoRow(t *testing.T) {
	t.Parallel()
	d := newDev(t, inPlace)
	d.WriteFile("~/server.py", `import sqlite3, subprocess
def run(query):
    return ["python3", "-c", f"import sqlite3; d = sqlite3.connect('app.db'); print(d.execute({query!r}).fetchall()); d.commit(); d.close()"]
server = sqlite3.connect("app.db", isolation_level=None)
server.executescript("pragma journal_mode=wal; create table t(a); insert into t values(1)")
subprocess.run(["lazaret-launch", "shell", "--name", "`+d.name+`", "--", *run("select 'inside', a from t")], check=True)
server.execute("insert into t values(2)")
subprocess.run(run("insert into t values(3)"), check=True)
server.close()
subprocess.run(run("select a from t order by a"))
`)
	d.Run("python3", d.Path("~/server.py")).Expect(0, "open on your machine", "[('inside', 1)]", "[(1,), (2,), (3,)]")
	d.inside(`python3 -c "import sqlite3; sqlite3.connect('app.db').executescript('delete from t')"`)
}
