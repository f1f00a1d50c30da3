package guard

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/lazaret-launch/internal/workspace/guard/ledger"
	"lazaret/policy/gitconfig"
)

func TestWhatAnyWorkTreeNamesIsReadOnly(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	w.personal = []gitconfig.Entry{{Key: "core.hookspath", Value: ".hooks"}}
	w.sh(`mkdir tools; cd tools; touch a b c 'd e' f g h data; cd ..; commit .
		git config alias.ship '!tools/a'; git config difftool.x.cmd 'tools/b $LOCAL'; git config unheard.of ./tools/c
		git config core.editor '"tools/d e" -w'; git config x.y 'sh $(git rev-parse --show-toplevel)/tools/f --rc=tools/g'
		git config commit.template tools/data
		git config -f ../later core.pager tools/h; git config includeIf.onbranch:other.path "$PWD/../later"
		git worktree add -q wt; git config extensions.worktreeConfig true; git -C wt config --worktree own.key tools/data
		git init -q dep; touch dep/x dep/y; git -C dep config include.path ../conf; git config -f dep/conf a.b x
		git init -q --separate-git-dir ../apart far; touch far/z; git -C far config a.b z`)
	_, p := w.launch()
	expectAccess(t, p, "ro", "tools/a", "tools/b", "tools/c", "tools/d e", "tools/f", "tools/g", "tools/h",
		"wt/tools/a", "wt/tools/data", "dep/conf", "dep/x", "dep/.hooks/pre-commit", "dep/.git/HEAD", "far/z", "far/.git")
	expectAccess(t, p, "rw", "tools/data", "tools/new", "dep/y")
	expectAccess(t, p, "masked", ".vscode/tasks.json")
	if !slices.Equal(p.Worktrees, []string{"wt"}) || !isPinned(p, "/workspace/wt/tools") {
		t.Fatalf("%+v", p)
	}
}

func TestWaysThatNoMountHoldsAreCheckedAtExit(t *testing.T) {
	for name, c := range map[string]struct{ before, during string }{
		"a missing script": {"git config core.fsmonitor tools/run", "mkdir tools; cp evil tools/run"},
		"a missing parent": {"git config core.fsmonitor tools/run", "mkdir x; cp evil x/run; ln -s x tools"},
		"a symlink":        {"cp /bin/true real; ln -s real run; git config core.fsmonitor ./run", "rm run; cp evil run"},
		"a dangling .git": {
			"git init -q ../other; git -C ../other config core.fsmonitor ./evil; mkdir w; echo 'gitdir: ../gap' >w/.git",
			"ln -s ../other/.git gap; cp evil w",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, t.TempDir())
			w.sh(c.before)
			g, _ := w.launch()
			w.sh(`printf '#!/bin/sh\ntouch %s\n' $MARK >evil; chmod +x evil; ` + c.during)
			w.expectArmed()
			w.expectSafe(w.scan(g))
		})
	}
}

func TestTheUsersOwnSettingsArmNoNewRepository(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	w.sh("rm -rf .git; touch editor")
	w.personal = []gitconfig.Entry{
		{Key: "core.hookspath", Value: "tools/hooks"}, {Key: "core.editor", Value: w.project + "/editor"},
	}
	const commitAll = "rm -f $MARK; for r in a b; do git -C $r -c core.hooksPath=tools/hooks commit -q --allow-empty -m x; done; "
	g, p := w.launch()
	expectAccess(t, p, "ro", "editor")
	w.sh(`git init -q a; git init -q b; mkdir -p a/tools/hooks b/x; printf '#!/bin/sh\ntouch %s\n' $MARK >a/tools/hooks/pre-commit
		chmod +x a/tools/hooks/*; cp -a a/tools/hooks b/x; ln -s x b/tools; ` + commitAll + "test -e $MARK")
	expectText(t, w.scan(g), "a/tools/hooks  (", "b/tools  (")
	w.sh(commitAll + "test ! -e $MARK")
}

func TestCredentialsAreFilteredAtAnyDepth(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	w.sh(`secret() { git config -f "$1" remote.o.url https://me:made-up@example.test/r; }
		git init -q a; git init -q --bare a/.git/modules/m/modules/n; git init -q --bare deep/bare.git; git init -q ../ro/r
		git init -q ../ro/plain; git config include.path ../included; git -C a config extensions.worktreeConfig true
		for file in a/.git/config a/.git/config.worktree a/.git/modules/m/modules/n/config deep/bare.git/config included \
			../ro/r/.git/config; do secret $file; done`)
	w.request.Volumes = []plan.Mount{{Source: w.dir + "/ro", Target: "/ro", ReadOnly: true}}
	_, p := w.launch()
	if len(p.Files) != 6 || !slices.Equal(p.Replaced, []string{"included"}) {
		t.Fatalf("%v, %v", p.Files, p.Replaced)
	}
	for _, content := range p.Files {
		expectText(t, content, "https://example.test/r", "!made-up")
	}
}

func TestARepositoryInAVolume(t *testing.T) {
	const run = `git config -f "$1" core.fsmonitor "touch $MARK #"`
	for name, script := range map[string]string{
		"a common directory": "cp -a .git c; set -- c/config; " + run + "; echo ../c >.git/commondir",
		"a worktree config":  "set -- .git/config.worktree; " + run,
		"a new repository":   "git init -q sub; arm sub",
		"a replaced config":  `git config --add core.fsmonitor "touch $MARK #"`,
		"a bare top":         "cp -a .git/* .; rm .git/HEAD; set -- config; " + run + "; git config -f config core.worktree .",
		"a worktree of it":   `git worktree add -q w; printf '#!/bin/sh\ntouch %s\n' $MARK >w/lint; chmod +x w/lint`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, t.TempDir())
			w.sh(`git init -q ../v; cd ../v; cp /bin/true lint; commit .; git config core.fsmonitor ./lint
				git config extensions.worktreeConfig true`)
			w.request.Volumes = []plan.Mount{{Source: w.dir + "/v", Target: "/v"}}
			g, p := w.launch()
			expectAccess(t, p, "generated", "/v/.git/config")
			expectAccess(t, p, "ro", "/v/.git/hooks/pre-commit", "/v/lint")
			expectAccess(t, p, "rw", "/v/.git/refs/heads/x", "/v/file")
			w.sh("cd ../v; " + script)
			w.expectArmed()
			report := w.scan(g)
			expectText(t, report, w.dir+"/v/")
			w.expectSafe(report)
			w.sh("test $(git config -f ../v/.git/config core.fsmonitor) = ./lint")
		})
	}
}

func TestCommitsInAVolumeAreNotNews(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	w.sh("git init -q ../up; commit ../up; git clone -q --shared ../up ../v/r; git -C ../v/r config alias.x '!true'")
	w.request.Volumes = []plan.Mount{{Source: w.dir + "/v", Target: "/workspace/v"}}
	if report := w.session("commit ../v/r"); report != "" {
		t.Fatal(report)
	}
	expectText(t, w.session("git -C ../v/r config user.name me"), "replaced on the host", "!disarmed")
	w.sh("test ! -e v")
}

func TestAToolKeepsItsOwnRepositories(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	w.sh("git init -q ../profile/cache/users")
	w.request.ProfileDir = w.dir + "/profile"
	w.request.Volumes = []plan.Mount{{Source: w.dir + "/profile/cache", Target: "/cache"}}
	w.session("git init -q ../profile/cache/tools")
	g, p := w.launch()
	expectAccess(t, p, "rw", "/cache/tools/.git/config")
	expectAccess(t, p, "generated", "/cache/users/.git/config")
	w.sh("arm ../profile/cache/tools")
	w.expectSafe(w.scan(g))
}

func TestHide(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	w.sh(`mkdir -p api keys real own; echo K | tee .env api/.env keys/k real/x own/.env; ln -s ../real/x api/linked`)
	names := []string{".env", "api/.env", "own/.env", "keys", "api/linked"}
	for _, name := range names {
		w.withheld.Hidden = append(w.withheld.Hidden, w.project+"/"+name)
	}
	w.request.Covered = []string{"own", "new/dir"}
	w.request.Volumes = []plan.Mount{{Source: w.project + "/api", Target: "/api", ReadOnly: true}}
	g, inPlace := w.launch()
	checkout, err := HideInCheckout(w.state, w.project, names, []string{"own"})
	if err != nil {
		t.Fatal(err)
	}
	expectAccess(t, inPlace, "hidden", "/api/.env")
	for _, p := range []Protection{inPlace, checkout} {
		expectAccess(t, p, "hidden", ".env", "api/.env", "keys/k", "real/x")
		if len(p.Hidden) != 4 || !isPinned(p, "/workspace/api") {
			t.Fatalf("%+v", p)
		}
	}
	expectText(t, strings.Join(ledger.MountPoints(w.state, w.project), " "), ".idea .vscode new new/dir")
	w.sh("git init -q own/r; arm own/r; cp .env x; mv x .env")
	expectText(t, w.scan(g), ".env  (replaced on the host", "!own")
	w.sh("test ! -e new")
}

func TestNothingInAViewLeadsBackToTheHost(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	w.sh(`mkdir -p big/deep/keys; touch big/deep/keys/k large; git init -q big/dep; git init -q nested
		git config -f nested/.gitmodules submodule.m.path sub/m`)
	w.withheld = Withheld{
		Hidden: []string{w.project + "/big/deep/keys/k"}, ReadOnly: []string{"large"},
		Views: map[string]string{"big": w.dir + "/changes"}, Gitlinks: []string{"vendor/absent", "nested"},
	}
	g, p := w.launch()
	expectAccess(t, p, "view", "big/deep/keys/other", "big/dep/.git/hooks")
	expectAccess(t, p, "hidden", "big/deep/keys/k")
	expectAccess(t, p, "ro", "large", "vendor/absent/.git", "nested/sub/m/.git")
	expectAccess(t, p, "rw", "nested/file")
	w.scan(g)
	w.sh("test ! -e vendor")
}

func TestOpenDatabasesAreReadOnly(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	w.sh("mkdir level; touch app.db app.db-wal app.db-shm store store-wal closed.db closed.db-wal level/LOCK notes.txt")
	for _, name := range []string{"app.db", "store", "level/LOCK", "notes.txt"} {
		file, err := os.Open(w.project + "/" + name)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
	}
	g, p := w.launch()
	expectAccess(t, p, "ro", "app.db", "app.db-wal", "app.db-shm", "store", "store-wal", "level/000.log")
	expectAccess(t, p, "rw", "closed.db", "closed.db-wal", "notes.txt")
	expectText(t, fmt.Sprint(p.Notes), "app.db, level, store")
	w.sh("rm app.db-wal; touch app.db-wal")
	expectText(t, w.scan(g), "!app.db")
}

func TestMountPointsGoWithTheirLastUser(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	first, _ := w.launch()
	w.sh("mv ../p ../q")
	w.project = w.dir + "/q"
	second, _, err := w.try("b")
	if err != nil {
		t.Fatal(err)
	}
	w.scan(first)
	w.sh("test -d .vscode")
	w.scan(second)
	w.sh("test ! -e .vscode")
}

func TestRefusals(t *testing.T) {
	for want, script := range map[string]string{
		"through the symlink":       "mkdir real; ln -s real hooks; git config core.hooksPath hooks",
		"top directory":             "git config core.hooksPath .",
		"the limit is":              fmt.Sprintf("seq -f %%g.pem %d | xargs touch", maxMounts+1),
		filetree.ErrTooDeep.Error(): "mkdir -p " + strings.Repeat("d/", 257),
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, t.TempDir())
			w.sh(script)
			w.withheld.Hidden, _ = filepath.Glob(w.project + "/*.pem")
			_, _, err := w.try("a")
			expectText(t, fmt.Sprint(err), want)
		})
	}
}

func TestNoHardLinkLeadsOutOfAVolume(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	w.sh(fmt.Sprintf(`touch file; commit .; git clone -q . ../v; mkdir -p ../store/files ../v/packages
		(cd ../store; seq %d | xargs mkdir; for dir in [0-9]*; do touch $dir/f files/$dir; done; cp -al [0-9]* ../v/packages)
		touch ../v/own; ln ../v/own ../v/twin`, maxLinked+1))
	w.request.Volumes = []plan.Mount{{Source: w.dir + "/v", Target: "/v"}}
	g, p := w.launch()
	expectAccess(t, p, "ro", "/v/packages/1/f", "/v/packages/101/f", "/v/"+w.sh("find .git/objects -type f | head -1"))
	expectAccess(t, p, "rw", "/v/own", "/v/file")
	expectText(t, fmt.Sprint(p.Notes), "hard links", "v/packages", "!warning")
	w.scan(g)

	w.sh("cp -al ../store/files ../flat")
	w.request.Volumes = []plan.Mount{{Source: w.dir + "/flat", Target: "/v"}}
	_, _, err := w.try("b")
	expectText(t, fmt.Sprint(err), "101 files", "are hard links")
}

func TestOnlyMountsForWhatComesAndGoesMayBeLeftOut(t *testing.T) {
	w := newWorld(t, t.TempDir())
	w.sh("mkdir -p run/deep both; touch both/secret")
	for _, name := range []string{"run/deep/socket", "both/socket"} {
		if err := syscall.Mknod(w.project+"/"+name, syscall.S_IFSOCK|0o600, 0); err != nil {
			t.Fatal(err)
		}
	}
	w.withheld.Hidden = []string{w.project + "/both/secret"}
	g, protection := w.launch()
	defer w.scan(g)
	passing := slices.DeleteFunc(protection.Mounts, func(m plan.Mount) bool { return !m.Passing })
	want := []string{"both/socket", "run", "run/deep", "run/deep/socket"}
	if got := plan.InWorkspace(plan.Targets(passing)); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
