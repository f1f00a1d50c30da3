package start

import (
	"strconv"
	"testing"

	"lazaret/tests/lab"
)

const everywhere = `date +%N >stamp; mkdir -p deps packages/a/node_modules dist ~/.cache/browser /opt/sdk /venv
	head -c 40M /dev/urandom >deps/lib; cp lock deps/version; touch packages/a/node_modules/dep dist/out
	touch ~/.cache/browser/chrome /usr/local/bin/linter /opt/sdk/bin /venv/python; echo app:x:901: >>/etc/group
	rm /usr/bin/less obsolete; echo generated >>README; env >seen`

const seesAll = `ls deps/lib packages/a/node_modules/dep dist/out ~/.cache/browser/chrome /usr/local/bin/linter /opt/sdk/bin \
		/venv/python >/dev/null; getent group app >/dev/null; lacks /usr/bin/less obsolete; is "$(xargs <README)" "hi generated"
	cat stamp
	`

func (d dev) usedMiB() int {
	used, _ := strconv.Atoi(d.Sh("podman unshare du -sxm " + d.Path(data) + " | cut -f1"))
	return used
}

func TestAllThatTheSetupWroteIsThereAsAView(t *testing.T) {
	onEachOverlay(t, func(t *testing.T, d dev) {
		d.Sh("mkdir -p packages/a; touch obsolete packages/a/package.json")
		d.Config(profiles + "env = { MY_TOKEN = 'the users' }\n")
		d.withSetup(everywhere, "env = { APP_KEY = 'only-for-tests' }\n")
		first := d.task("bare", "a", seesAll+`grep -q APP_KEY=only-for-tests seen; is "$(grep -c MY_TOKEN seen)" 0
			is "$(git status -s | xargs)" "M README D obsolete"
			rm -r dist ~/.cache/browser; echo poison | tee deps/version /usr/local/bin/linter >/dev/null`)
		before := d.usedMiB()
		second := d.task("bare", "b", seesAll+`is "$(cat deps/version /usr/local/bin/linter)" 1`)
		if silentOn(t, second, "setting up"); second.Stdout != first.Stdout || d.usedMiB()-before > 4 {
			t.Errorf("after %d MiB come %d, and the stamps are %q and %q", before, d.usedMiB(), first.Stdout, second.Stdout)
		}
		silentOn(t, d.task("bare", "a", `is "$(cat deps/version)" poison; lacks dist ~/.cache/browser`), "setting up")
		d.Launch("cp", "a:deps/version", "by-a").Expect(0)
		d.Launch("cp", "b:deps/version", "by-b").Expect(0)
		d.Sh(checks + `is "$(cat by-a by-b | xargs)" "poison 1"; rm by-a by-b`)
		d.Launch("cp", "a:deps", "whole").Expect(125, "exec a")
		d.task("bare", "b", `rm -rf deps; is "$(ls -A deps)" ""; ! /bin/rm -rf deps`).Expect(0, "stays as an empty directory", "busy")
		d.run("lacks deps stamp /venv; is $APP_KEY only-for-tests", "bare", "--branch", "--name", "c", "--no-setup").Expect(0)
	})
}

func TestTheSetupLiesAboveTheProfile(t *testing.T) {
	t.Parallel()
	// Root gets fuse-overlayfs, and the other the kernel's overlay.
	for _, variant := range []lab.Variant{lab.Root, lab.Podman5} {
		t.Run(string(variant), func(t *testing.T) {
			t.Parallel()
			d := newDevOn(t, variant)
			d.withSetup("set -e; tool >~/made; rm -r /usr/share/perl5; mkdir /usr/share/perl5", "")
			d.run("true", "box", "--branch").Expect(125, "failed with status", "--no-setup")
			for _, version := range []string{"1", "2"} {
				d.edit("printf '#!/bin/sh\\necho " + version + "' >/usr/local/bin/tool; chmod +x /usr/local/bin/tool\n" +
					"rm -r /usr/share/base-files; mkdir /usr/share/base-files")
				for _, name := range []string{"old", "new" + version} {
					d.task("box", name, `is "$(cat ~/made; find /usr/share/perl5 /usr/share/base-files -mindepth 1)" `+version)
				}
			}
			d.edit("lacks ~/made")
		})
	}
}

func TestASetupReachesLayersThatAreShared(t *testing.T) {
	t.Parallel()
	d := newDev(t)
	d.Config("[profiles.shell]\nscope = 'project'\n")
	d.withSetup("mkdir -p ~/.cache /var/lib/x; touch ~/.cache/browser /var/lib/x/data", "")
	d.task("shell", "a", "ls ~/.cache/browser /var/lib/x/data /var/tmp; touch ~/shared")
	silentOn(t, d.task("shell", "b", "ls ~/.cache/browser /var/lib/x/data ~/shared"), "setting up")
}

func TestInPlaceTheHostsInstallsStayUntouched(t *testing.T) {
	t.Parallel()
	d := newDev(t)
	d.Sh(`mkdir -p web/node_modules .venv; echo host | tee web/node_modules/dep .venv/dep; echo {} >web/package.json
		printf 'node_modules\n.venv\n' >.gitignore`)
	d.withSetup("mkdir -p web/node_modules .venv; tee web/node_modules/dep .venv/dep <lock", "")
	const both = `is "$(cat web/node_modules/dep .venv/dep | xargs)" `
	d.run(both+"'1 1'", "bare").Expect(0, "for this sandbox and later ones")
	d.Sh("echo 2 >lock")
	d.run(both+"'2 2'", "bare").Expect(0, "setting up bare")
	silentOn(t, d.task("bare", "task", both+"'1 1'"), "setting up")
	d.Sh("podman unshare rm -rf " + d.Path(data+".setup"))
	for _, name := range []string{"bare", "new"} {
		d.run(both+"'2 2'", "bare", "--name", name).Expect(0, "setting up "+name)
	}
	d.Sh(checks + both + "'host host'; is \"$(git status -s)\" ' M lock'")
}

func TestInPlaceASetupMayNeedWhatIsNotCommitted(t *testing.T) {
	t.Parallel()
	d := newDev(t)
	d.withSetup("sh install.sh", "")
	d.WriteFile("install.sh", "touch /usr/local/bin/tool")
	d.run("ls /usr/local/bin/tool", "bare").Expect(0, "fails on your last commit")
	d.run("true", "bare", "--branch", "--name", "task").Expect(125, "the set-up failed")
}

func TestNoSandboxRunsOnAStaleSetup(t *testing.T) {
	onEachOverlay(t, func(t *testing.T, d dev) {
		d.withSetup("cp lock deps/version", "sandbox_dirs = ['deps']\n")
		d.task("bare", "a", "echo w >w; git add w; git commit -qm work")
		d.Launch("merge", "a").Expect(0)
		d.commit("echo 2 >lock")
		d.task("bare", "a", `is "$(cat lock deps/version | xargs)" "2 2"`).Expect(0, "starts from your HEAD", "setting up a")
	})
}

func TestAResultServesOnlyTheDescendantsOfItsCommit(t *testing.T) {
	t.Parallel()
	d := newDev(t)
	d.Sh("echo 'mkdir deps; echo good >deps/lib' >install.sh")
	d.withSetup("sh install.sh", "")
	d.commit("git switch -qc theirs; echo 'mkdir deps; echo planted >deps/lib' >install.sh")
	d.task("bare", "review", `is "$(cat deps/lib)" planted`)
	d.Sh("git switch -q main; echo 'mkdir deps; echo edited >deps/lib' >install.sh")
	d.task("bare", "a", `is "$(cat deps/lib)" good`).Expect(0, "setting up the project")
	d.commit("git checkout install.sh; echo more >>README")
	silentOn(t, d.task("bare", "b", `is "$(cat deps/lib)" good`), "setting up")

	// The results that no sandbox has are dropped, but for the last few.
	d.Launch("discard", "review", "--yes", "--purge").Expect(0)
	for i := range 4 {
		d.commit("echo " + strconv.Itoa(i+2) + " >lock")
		d.task("bare", "passing", "true")
		d.Launch("discard", "passing", "--yes", "--purge").Expect(0)
	}
	d.task("bare", "a", "echo dirty >>README; ls deps/lib")
	d.Sh(checks + `is "$(ls ` + d.Path(data) + `/.setup/*/*/result.json | wc -l)" 4`)
}

func TestTheSetupHasItsServicesAndLeavesItsData(t *testing.T) {
	t.Parallel()
	d := newDev(t)
	d.withSetup("curl -fsS -o /dev/null 'db:5432/?migrate'", "[project.services.db]\nimage = '"+lab.BaseImage+"'\n"+
		"command = 'cd /srv; exec python3 -m http.server 5432 2>>seen'\n")
	d.task("bare", "a", "curl -fsS 'db:5432/?by-a' >/dev/null; curl -fsS db:5432/seen | grep migrate")
	d.task("bare", "b", `is "$(curl -fsS db:5432/seen | grep -o 'migrate\|by-a')" migrate`)
}

func TestTheSetupInitialisesSubmodules(t *testing.T) {
	t.Parallel()
	d := newDev(t)
	d.Sh(`git init -q ../lib; cd ../lib; echo code >lib.c; git add .; git commit -qm lib; git bundle create -q ../project/lib.bundle HEAD main
		cd ../project; printf '[submodule "lib"]\npath = lib\nurl = /workspace/lib.bundle\n' >.gitmodules; mkdir lib
		git update-index --add --cacheinfo 160000,$(git -C ../lib rev-parse HEAD),lib`)
	d.withSetup("git -c protocol.file.allow=always submodule update --init", "")
	const look = `is "$(cat lib/lib.c; git -C lib log --format=%s; git status -s)" "code
lib"`
	d.task("bare", "a", look)
	silentOn(t, d.task("bare", "b", look), "setting up")
	d.run(look, "bare").Expect(0)
	d.Sh(checks + `is "$(ls -A lib)" ""; lacks .git/modules`)

	// In place, that is in none of the user's files, and outlasts a fresh start.
	const work = "work in the submodule or worktree lib"
	d.run("git -C lib commit -q --allow-empty -m mine", "bare", "--name", "c").Expect(0, work)
	d.Sh("git commit -q --allow-empty -m later")
	d.run(`is "$(git -C lib log -1 --format=%s)" mine`, "bare", "--name", "c").Expect(0, work)
	d.Launch("discard", "c").Expect(125, work)
}
