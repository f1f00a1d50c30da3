package identity

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

type world struct {
	*testing.T
	dir, data string
}

func newWorld(t *testing.T) world {
	w := world{t, t.TempDir(), t.TempDir()}
	w.sh("git init -q p; git -C p -c user.name=a -c user.email=a@b commit -q --allow-empty -m one; mkdir plain")
	return w
}

func (w world) sh(script string) {
	w.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = w.dir, append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null")
	if output, err := cmd.CombinedOutput(); err != nil {
		w.Fatalf("%s: %v\n%s", script, err, output)
	}
}

func (w world) of(name string) Project {
	w.Helper()
	p, err := Of(w.data, filepath.Join(w.dir, name))
	if err != nil {
		w.Fatal(err)
	}
	return p
}

func TestWhatCountsAsTheSameProject(t *testing.T) {
	for name, c := range map[string]struct {
		before, script, after string
		same                  bool
	}{
		"unchanged":                       {"p", "true", "p", true},
		"renamed":                         {"p", "mv p q", "q", true},
		"moved to another disk":           {"p", "cp -a p q; rm -rf p", "q", true},
		"restored from a backup":          {"p", "cp -a p q; rm -rf p; mv q p", "p", true},
		"renamed, and its path reused":    {"p", "mv p q; git init -q p", "q", true},
		"a new repository at its path":    {"p", "mv p q; git init -q p", "p", false},
		"a copy":                          {"p", "cp -a p q", "q", false},
		"a clone":                         {"p", "git clone -q p q; rm -rf p", "q", false},
		"another worktree":                {"p", "git -C p worktree add -q ../q", "q", false},
		"a plain folder, renamed":         {"plain", "mv plain q; mkdir plain", "q", true},
		"a plain folder, made again":      {"plain", "rmdir plain; mkdir plain", "plain", true},
		"a plain folder that gets a .git": {"plain", "git init -q plain", "plain", true},
		"a folder that points at its git": {"p", "echo 'gitdir: ../p/.git' >plain/.git", "plain", false},
		"a folder whose .git is a FIFO":   {"p", "mkfifo plain/.git", "plain", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			before := w.of(c.before)
			w.sh(c.script)
			after := w.of(c.after)
			if (before.Key == after.Key) != c.same || after.Gone() || w.of(c.after).Key != after.Key {
				t.Fatalf("before %+v, after %+v", before, after)
			}
		})
	}
}

func TestAGoneProjectStaysListedUntilItIsFound(t *testing.T) {
	w := newWorld(t)
	key := w.of("p").Key
	w.sh("mv p q")
	if _, found := Find(w.data, w.dir+"/plain"); found {
		t.Fatal("found a project that was never launched in")
	}
	if all := All(w.data); len(all) != 1 || !all[0].Gone() {
		t.Fatal(all)
	}
	if p, found := Find(w.data, w.dir+"/q"); !found || p.Key != key {
		t.Fatal(p)
	}
	if all := All(w.data); len(all) != 1 || all[0].Gone() || all[0].Root != w.dir+"/q" {
		t.Fatal(all)
	}
}

func TestWorktreesShareRefs(t *testing.T) {
	w := newWorld(t)
	w.of("p")
	w.sh("git -C p worktree add -q ../linked; cp -a p copy")
	top, linked := w.of("p"), w.of("linked")
	if !top.SharesRefsWith(linked) || top.SharesRefsWith(w.of("copy")) || top.SharesRefsWith(w.of("plain")) {
		t.Fatal("only a linked worktree shares refs")
	}
	if w.sh("git -C p worktree remove ../linked"); !top.SharesRefsWith(linked) {
		t.Fatal("a removed worktree's refs are still in the repository")
	}
}

func TestAProjectOfTheFirstReleaseKeepsItsKey(t *testing.T) {
	w := newWorld(t)
	root := w.dir + "/p"
	store := filepath.Join(w.data, ".work", pathKey(root), "a")
	w.sh("mkdir -p " + store + `; echo '{"format":1,"project":"` + root + `"}' >` + store + "/work.json")
	if p, found := Find(w.data, root); !found || p.Key != pathKey(root) {
		t.Fatal(p)
	}
	if w.sh("mv p q"); w.of("q").Key != pathKey(root) {
		t.Fatal("it did not follow the move")
	}
}

func TestANewerRecordIsRefused(t *testing.T) {
	w := newWorld(t)
	w.sh(`echo '{"format":2}' >` + filepath.Join(w.of("p").Dir, recordName))
	if _, err := Of(w.data, w.dir+"/p"); err == nil || !strings.Contains(err.Error(), "newer Lazaret") {
		t.Fatal(err)
	}
}
