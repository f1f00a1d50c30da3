package guard

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/lazaret-launch/internal/workspace/guard/ledger"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/lazaret-launch/internal/workspace/origin"
)

const store = "git init -q s; arm s; mkdir w; "

var armedRepositories = map[string]string{
	"a plain repository":      "git init -q r; arm r",
	"one inside hooks":        "git init -q --bare r; git init -q r/hooks/in; arm r/hooks/in",
	"one inside a config":     "git init -q --bare r; rm r/config; git init -q r/config/in; arm r/config/in",
	"a file that points":      store + "mv s/.git s/g; echo 'gitdir: ../s/g' >w/.git",
	"a symlink that points":   store + "mv s/.git s/g; ln -s ../s/g w/.git",
	"a worktree's own config": "git init -q r; git -C r config extensions.worktreeConfig true; git -C r config --worktree core.fsmonitor \"touch $MARK #\"",
	"an include":              "git init -q r; git config -f inc core.fsmonitor \"touch $MARK #\"; git -C r config include.path ../../inc",
	"a common directory":      store + "mv s/.git c; mkdir w/.git; mv c/HEAD w/.git; echo ../../c >w/.git/commondir",
	"a config behind a link":  store + "mv s/.git/config c; ln -s ../../c s/.git/config",
}

func TestWhatGitWouldRunIsDisarmed(t *testing.T) {
	for name, script := range armedRepositories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, t.TempDir())
			g, _ := w.launch()
			w.sh(script)
			w.expectArmed()
			report := w.scan(g)
			expectText(t, report, "disarmed", "!NOT FINISHED")
			w.expectSafe(report)
		})
	}
}

func TestAPointerStaysOnlyIfItsRepositoryWasChecked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	w.sh("git init -q ../other; git init -q old")
	report := w.session(`mkdir good inside dangling later outside mine nested junk
		git init -q --bare store; echo 'gitdir: ../store' >good/.git
		echo 'gitdir: /workspace/.git/worktrees/inside' >inside/.git
		echo 'gitdir: ../nowhere' >dangling/.git; ln -s ../../other/.git outside/.git; : >junk/.git
		echo 'gitdir: ../.git' >mine/.git; echo 'gitdir: ../old/.git' >nested/.git
		git init -q --bare r; git init -q --bare r/hooks/in; echo 'gitdir: ../r/hooks/in' >later/.git`)
	if got := w.sh("ls -d */.git | xargs"); got != "good/.git inside/.git old/.git" {
		t.Fatalf("left: %s\n%s", got, report)
	}
	_, protection := w.launch()
	expectAccess(t, protection, "rw", "inside/.git")
	expectAccess(t, protection, "ro", "good/.git", "store/HEAD")
}

func TestASymlinkInAGitDirectoryIsNotRenamedIntoUse(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	w.session(`: >../victim; git init -q -b x.lazaret-disarmed r; mkdir -p r/.git/logs/refs/heads
		ln -s "$PWD/../victim" r/.git/logs/refs/heads/x`)
	w.sh("commit r; test ! -s ../victim")
}

func TestOrdinaryClonesStayUsable(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	w.sh(`git init -q ../up; mkdir ../up/a ../up/b; echo 1 >../up/a/f; echo 2 >../up/b/f; commit ../up
		git -C ../up config uploadpack.allowFilter true`)
	report := w.session(`git clone -q --filter=blob:none --sparse "file://$PWD/../up" c; git -C c sparse-checkout set a
		cp -a c armed; arm armed`)
	expectText(t, report, "armed/.git/config", "!c/.git")
	w.sh(`for r in c armed; do test -z "$(git -C $r status --porcelain)"; test "$(git -C $r sparse-checkout list)" = a
		git -C $r sparse-checkout add b; test -f $r/b/f; done`)
}

func TestARenamedProjectIsScanned(t *testing.T) {
	for name, c := range map[string]struct {
		move, now    string
		killed, lost bool
	}{
		"while it is held":        {move: "mkdir ../far; mv ../p ../far/q", now: "far/q"},
		"after a kill":            {move: "mv ../p ../q; mkdir ../p", now: "q", killed: true},
		"after a kill, far away ": {move: "mkdir ../far; mv ../p ../far/q", now: "far/q", killed: true, lost: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, t.TempDir())
			g, _ := w.launch()
			w.sh("git init -q r; arm r; " + c.move)
			if w.project = w.dir + "/" + c.now; ledger.CheckRepository(w.state, w.project+"/r") == nil {
				t.Fatal("the new repository is accepted before the scan")
			}
			if err := ledger.CheckRepository(w.state, w.project); err != nil {
				t.Fatal(err)
			}
			if c.killed {
				g = w.guard("a")
			}
			report := w.scan(g)
			if c.lost {
				expectText(t, report, "is gone", "NOT checked")
				if ledger.Unfinished(w.state, w.dir) || !ledger.Unfinished(w.state, w.project+"/r") {
					t.Fatal("only a verb in the moved project should resume the scan")
				}
				report = w.resume()
			}
			w.expectSafe(report)
			w.sh("test ! -e .vscode; test -z \"$(ls " + w.state + "/trees)\"")
		})
	}
}

func TestADeletedProjectIsSaidToBeUnchecked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	expectText(t, w.session("rm -rf ../p"), "was deleted")
	if ledger.Unfinished(w.state, w.dir) {
		t.Fatal("its record was kept")
	}
}

func TestAScanThatCannotFinishIsTriedAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	report := w.session("git init -q r; arm r; mkdir -p " + strings.Repeat("d/", 257))
	expectText(t, report, "NOT FINISHED", filetree.ErrTooDeep.Error())
	w.sh("mkdir .vscode") // the user's, where the launch had made a mount point
	expectText(t, w.resume(), "NOT FINISHED")
	w.sh("test -d .vscode")
	w.sh("test ! -e r/.git/hooks.lazaret-disarmed; test -e r/.git/config.lazaret-disarmed; rm -r d")
	if !ledger.Unfinished(w.state, "/") {
		t.Fatal("the record is gone")
	}
	expectText(t, w.resume(), "now complete")
	if ledger.Unfinished(w.state, "/") {
		t.Fatal("the record stays")
	}
}

func TestTheScanStopsAtItsBound(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	g, _ := w.launch()
	w.sh("git init -q r; arm r")
	r, err := ledger.Read(w.state, "a")
	if err != nil {
		t.Fatal(err)
	}
	report, err := g.scanTrees(r, 0)
	expectText(t, fmt.Sprint(report.Lines, err), "NOT FINISHED", filetree.ErrLate.Error())
	w.expectArmed()
	w.expectSafe(w.resume())
}

func TestARecordOutlastsAFailureToReadIt(t *testing.T) {
	w := newWorld(t, t.TempDir())
	g, _ := w.launch()
	w.sh("git init -q r; arm r")
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max})
	_, scanErr := g.Scan()
	checkErr := ledger.CheckRepository(w.state, w.project+"/r")
	_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
	expectText(t, fmt.Sprint(scanErr), "too many open files")
	expectText(t, fmt.Sprint(checkErr), "too many open files")
	w.expectSafe(w.scan(w.guard("a")))
}

func TestStoredRecords(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	w.sh("mkdir -p .vscode ../state/trees; git init -q r; arm r; echo junk >../state/trees/damaged")
	type first struct {
		Format       int
		Top          string
		Protected    map[string]string
		Placeholders []string
	}
	for id, format := range map[string]int{"first": 1, "newer": ledger.Format + 1} {
		var data bytes.Buffer
		protected := map[string]string{".git": hostiledir.Identity(w.project + "/.git")}
		_ = gob.NewEncoder(&data).Encode(first{format, w.project, protected, []string{w.project + "/.vscode"}})
		if err := os.WriteFile(ledger.File(w.state, id), data.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	w.expectSafe(w.scan(w.guard("first")))
	expectText(t, w.scan(w.guard("damaged")), "damaged", "NOT checked")
	_, err := w.guard("newer").Scan()
	expectText(t, fmt.Sprint(err), "newer Lazaret")
	w.sh(`test ! -e .vscode; test "$(ls ../state/trees)" = newer`)
}

func TestTheReportIsWorthReading(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	w.sh("echo old | tee .envrc .mcp.json; ln -s /etc old-link")
	report := w.session(`echo old >.envrc; echo new >.mcp.json; ln -s /etc/passwd out; cp /bin/true suid; chmod u+s suid
		mkdir -p .venv/bin .venv/lib/python3.13/site-packages/x fake/bin; touch .venv/pyvenv.cfg
		ln -s /usr/bin/python3.13 .venv/bin/python3; ln -s python3 .venv/bin/python; ln -s lib .venv/lib64
		touch .venv/lib/python3.13/site-packages/x/.npmrc; ln -s /etc/shadow .venv/bin/python2
		ln -s /usr/bin/python3 fake/bin/python`)
	expectText(t, report, ".mcp.json  (changed", "out  (new", "suid  (setuid", ".venv/bin/python2", "fake/bin/python",
		"!.envrc", "!old-link", "!.venv/bin/python3", "!lib64", "!site-packages")
}

func TestNewRepositoriesAreMarked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	w.sh("git init -q old")
	w.session("git init -q new")
	for name, want := range map[string]bool{"old": false, "new": true, ".": false} {
		if _, got, err := origin.Get(w.state, w.project+"/"+name+"/.git"); got != want || err != nil {
			t.Errorf("%s: marked %t, %v", name, got, err)
		}
	}
}

func TestAProjectCannotBeMadeABareRepository(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	w.sh("rm -rf .git")
	expectText(t, w.session("git init -q --bare ."), "bare repository")
	w.sh("fails git rev-parse --git-dir; mv HEAD.lazaret-disarmed HEAD")
	_, _, err := w.try("b")
	expectText(t, fmt.Sprint(err), "is a bare repository")
}

// BenchmarkProtectAndScan measures what the guard adds to a launch on a tree in which nothing changes.
func BenchmarkProtectAndScan(b *testing.B) {
	for _, files := range []int{20_000, 200_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			w := newWorld(b, b.TempDir())
			w.sh(fmt.Sprintf("seq %d | xargs mkdir; for n in $(seq 20); do seq -f %%g/f$n.go %[1]d; done | xargs touch", files/20))
			for b.Loop() {
				g, _ := w.launch()
				w.scan(g)
			}
		})
	}
}
