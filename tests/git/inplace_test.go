package git

import (
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"lazaret/tests/lab"
)

func TestWhatGitRunsIsProtected(t *testing.T) {
	bothModes(t, func(t *testing.T, d *dev) {
		d.host(history + `mkdir -p .husky/_ conf/git tools vendor; echo '*' >.husky/_/.gitignore
			printf '#!/bin/sh\nsh .husky/pre-commit\n' >.husky/_/pre-commit; chmod +x .husky/_/pre-commit; echo true >.husky/pre-commit
			touch conf/git/shared tools/lint; printf '#!/bin/sh\ncat\n' >tools/filter; chmod +x tools/filter; git add .; git commit -qm tools
			git config core.hooksPath .husky/_; git config filter.x.clean ./tools/filter; ln -s ../../tools/lint .git/hooks/post-commit
			git config include.path ../conf/git/shared; git config --add include.path ../local/absent
			git init -q vendor/dep; git -C vendor/dep commit -q --allow-empty -m dep; echo vendor >>.git/info/exclude
			echo '# nothing' >lazaret.toml; lazaret-launch trust --yes 2>/dev/null`)
		d.expectMarker("cp -a . ../control; cd ../control; marker .husky/pre-commit; git commit -q --allow-empty -m x")
		check := d.watch()
		try := "fails"
		if d.mode.private() { // there it may, and the user's files stay as they are
			try = "try"
		}
		d.inside(d.marker() + `try() { "$@" || true; }; exec 2>/dev/null
			for file in .husky/_/pre-commit .husky/_/post-commit .husky/pre-commit tools/lint tools/filter vendor/dep/.git/hooks/pre-commit; do
				marker /tmp/m; ` + try + ` cp /tmp/m $file
			done
			for file in conf/git/shared local/absent lazaret.toml vendor/dep/.git/config; do
				` + try + ` sh -c "printf '[core]\nfsmonitor = ./run\n' >>$file"
			done
			marker run
			for dir in .husky/_ .husky conf/git conf local tools vendor/dep/.git vendor/dep vendor; do ` + try + ` mv -T $dir $dir.old; done
			echo free >a.txt; mkdir -p tools; echo free >tools/new; git stash -qu; git stash pop -q`)
		check()
		d.host(`fails test -e local; git status >/dev/null; git commit -q --allow-empty -m mine; git -C vendor/dep commit -q --allow-empty -m mine`)
		d.expectNoMarker()
	})
}

func TestProtectionThatCannotBeSetUpRefusesTheLaunch(t *testing.T) {
	t.Parallel()
	d := newDev(t, inPlace)
	d.host(history + "mkdir real; ln -s real hooks; git config core.hooksPath hooks")
	d.Launch(d.args("--", "true")...).Expect(125, "symlink", "--branch")
	d.host("git config core.hooksPath .")
	d.Launch(d.args("--", "true")...).Expect(125, "top directory")
	d.host("git config --unset core.hooksPath; echo ~ >.git/objects/info/alternates")
	d.Launch(d.args("--", "true")...).Expect(125, "not a git object directory")
	d.host("fails test -e .vscode; rm -rf .git")
	d.Launch(d.args("--branch", "--", "true")...).Expect(125, "needs a git repository")
	d.verb("diff").Expect(125, "not a git repository")
}

func TestNewRepositoriesAreDisarmed(t *testing.T) {
	t.Parallel()
	const plant = `plant() { git init -q "$1"; git -C "$1" -c user.name=a -c user.email=a@b commit -q --allow-empty -m new
		marker "$1/.git/hooks/pre-commit"; marker "$1/run"; git -C "$1" config core.fsmonitor ./run; git -C "$1" remote add origin https://example.test/x; }
	`
	for name, dir := range map[string]string{"nested": "sub/deep", "in a project that was no repository": "."} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDev(t, inPlace)
			check := func() {}
			if dir != "." {
				d.host(history)
				check = d.watch()
			}
			d.host("git init -q ../other")
			d.start()
			d.exec(d.marker() + plant + "plant " + dir + `
				plant hidden; mv hidden/.git store; echo 'gitdir: ../store' >hidden/.git
				git init -q linked; mkdir linked/.git/logs; ln -s ` + d.Home + `/.profile linked/.git/logs/HEAD
				mkdir pointing; echo 'gitdir: ../../other/.git' >pointing/.git; git init -q innocent`)
			d.in(d.Path(dir)).Launch("shell", "--branch", "--", "true").Expect(125, "appeared while a sandbox was working")
			lacks(t, d.stop().Expect(0, "disarmed", ".git/hooks", "core.fsmonitor", "store/hooks", "linked/.git/logs/HEAD", "pointing/.git"), "innocent")
			check()
			d.host(`for dir in hidden ` + dir + `; do (cd $dir; git status >/dev/null; git commit -q --allow-empty -m mine
				is "$(git log -1 --format=%s HEAD~)" new; git remote | grep -q origin); done`)
			d.expectNoMarker()
			d.in(d.Path(dir)).fsck()
			d.expectMarker("cd " + dir + "; mv .git/hooks.lazaret-disarmed .git/hooks; git commit -q --allow-empty -m armed")
			d.expectMarker("cd " + dir + "; mv .git/config.lazaret-disarmed .git/config; git status >/dev/null")
		})
	}
}

func TestTrackedEditorSettings(t *testing.T) {
	bothModes(t, func(t *testing.T, d *dev) {
		d.host(history + "mkdir .vscode; echo mine >.vscode/settings.json; git add .; git commit -qm settings")
		check := d.watch()
		script := "clean; echo more >>a.txt; git commit -qam all; git stash -qu; git reset -q --hard; git clean -qfd; git switch -q side; git switch -q -; clean"
		if !d.mode.private() {
			script = `is "$(ls -A .vscode)" ""; ` + script + "; echo task >.vscode/tasks.json; echo task >.idea/run.xml"
		}
		lacks(t, d.inside(script), ".vscode")
		d.host(`is "$(git show ` + d.branch + `:.vscode/settings.json)" mine; is "$(cat .vscode/*)" mine; fails test -e .idea`)
		check()
	})
}

func TestExitReport(t *testing.T) {
	t.Parallel()
	for _, variant := range []lab.Variant{lab.Podman4, lab.Podman5, lab.Root} {
		t.Run(string(variant), func(t *testing.T) {
			d := newDevOn(t, variant, inPlace)
			d.host(history + `mkdir -p .github/workflows; echo old | tee .github/workflows/same.yml .mcp.json >/dev/null
				ln -s /etc old-link; git add .; git commit -qm ci`)
			check := d.watch()
			result := d.inside(`echo x >.envrc; echo new >.mcp.json; mkdir -p .claude .devcontainer src/.vscode node_modules/p/.vscode
				touch .claude/settings.json .devcontainer/devcontainer.json .github/workflows/new.yml src/.vscode/tasks.json node_modules/p/.vscode/x
				rm .github/workflows/same.yml; git checkout -q .github; cp /bin/true suid; chmod u+s suid
				ln -s ../../.. src/out; ln -s ../a.txt src/in; touch "$(printf 'odd\033[2J\nname.code-workspace')"
				mkdir theirs; touch theirs/file; chown -R 1234:1234 theirs; chmod 700 theirs`)
			result.Expect(0, ".envrc  (new", ".mcp.json  (changed", ".claude/settings.json", "devcontainer.json", "new.yml", "src/.vscode/tasks.json",
				"suid  (setuid", "src/out  (new: symlink", `odd\x1b[2J\nname`, "lazaret-launch diff "+d.name)
			lacks(t, result, "same.yml", "old-link", "src/in", "node_modules", "\x1b")
			d.host(`is "$(find . ! -uid $(id -u) -o ! -gid $(id -g))" ""`)
			check()
			lacks(t, d.inside("true"), "changed")
		})
	}
}

func (d *dev) signalKeeper(signal syscall.Signal) int {
	d.T.Helper()
	pid := d.host(`sed 's/.*"keeper_pid":\([0-9]*\).*/\1/' "$XDG_RUNTIME_DIR"/lazaret/` + d.name + `-*.json`)
	number, err := strconv.Atoi(pid)
	if err == nil {
		err = syscall.Kill(number, signal)
	}
	if err != nil {
		d.T.Fatal(err)
	}
	return number
}

func (d *dev) killKeeper() {
	d.T.Helper()
	number := d.signalKeeper(syscall.SIGKILL)
	lab.Eventually(d.T, "the keeper to die", func() bool {
		isOrphan := func(p lab.Proc) bool { return p.Parent == 1 }
		return !slices.ContainsFunc(lab.Processes("lazaret-keeper"), func(p lab.Proc) bool { return p.PID == number }) &&
			!slices.ContainsFunc(lab.Processes("lazaret-work"), isOrphan)
	})
}

func TestMountPointsGoWithTheLastSandboxEvenAfterAKill(t *testing.T) {
	t.Parallel()
	first := newDev(t, inPlace)
	second := first.as("b", inPlace)
	first.host(history)
	first.Config("[profiles.shell]\nvolumes = [{ host = \"{profile_dir}/cache\", container = \"/workspace/build/cache\", mode = \"rw\" }]\n")
	before := first.Sh(hostFiles)
	first.start()
	second.start()
	first.stop()
	second.exec(second.marker() + "echo task >.vscode/tasks.json; touch build/cache/x; git init -q sub; marker sub/.git/hooks/pre-commit")
	first.host("fails test -e .vscode/tasks.json")
	second.killKeeper()

	reaping := first.as("c", private).inside("true")
	if output := reaping.Stderr + first.Launch("ps").Stderr; !strings.Contains(output, "sub/.git/hooks") {
		t.Errorf("the killed sandbox's report is missing: %s", output)
	}
	first.host("fails test -e sub/.git/hooks; rm -rf sub")
	if after := first.Sh(hostFiles); after != before {
		t.Errorf("left in the project:\n%s", without(after, before))
	}
}
