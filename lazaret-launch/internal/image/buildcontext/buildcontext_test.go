package buildcontext

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"lazaret/lazaret-launch/internal/workspace/hostiledir"
)

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
	return strings.Join(strings.Fields(string(out)), " ")
}

func newProject(t *testing.T) Selection {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	sh(t, top, `echo private >private; mkdir -p p/.git p/src/deep p/build; cd p
		for f in .git/config .env a.txt b.txt src/deep/c build/x build/keep; do echo $f >$f; done
		chmod +x a.txt; mkfifo src/fifo
		ln -s ../private out; ln -s .. up; ln -s src/deep near; ln -s .env env`)
	dir, err := hostiledir.Open(top + "/p")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(dir.Release)
	return Selection{From: WorkTree{dir}, Dir: ".", Withheld: func(name string, _ bool) bool { return name == ".env" }}
}

func TestABuildGetsWhatItNames(t *testing.T) {
	s := newProject(t)
	s.Ignore = "build\n!build/keep\n**/b.txt"
	for sources, want := range map[string]string{
		".":        "a.txt build build/keep env near out src src/deep src/deep/c up",
		"*.txt z*": "a.txt",
		"**/c":     "src src/deep src/deep/c",
		"near/c":   "near src src/deep src/deep/c",
	} {
		s.Sources = strings.Fields(sources)
		files, err := s.List()
		dir := t.TempDir()
		if err == nil {
			err = files.CopyTo(dir)
		}
		if got := sh(t, dir, `find . -mindepth 1 -printf '%P\n' | LC_ALL=C sort`); err != nil || got != want {
			t.Errorf("%s: got %s, %v", sources, got, err)
		}
		sh(t, dir, `! grep -r private .; [ ! -e a.txt ] || [ -x a.txt ]`)
	}
}

func TestNothingElseCanBeNamed(t *testing.T) {
	s := newProject(t)
	for source, cause := range map[string]string{
		"out": "leads out", "up/private": "leads out", "ou?": "leads out",
		".env": "not in the build context", "env": "not in the build context", ".git/config": "not in the build context",
		"missing": "not in the build context",
	} {
		s.Sources = []string{source}
		if _, err := s.List(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", source, err)
		}
	}
	if _, err := (Selection{From: s.From, Dir: "up"}).List(); err == nil {
		t.Error("a context outside the project was accepted")
	}
}

func TestASwapAfterTheListingLeadsNowhere(t *testing.T) {
	for _, swap := range []string{"mv src gone; mkdir -p ../deep; touch ../deep/c; ln -s .. src", "rm src/deep/c; ln -s / src/deep/c",
		"echo more >>src/deep/c"} {
		s := newProject(t)
		s.Sources = []string{"src/deep/c"}
		files, err := s.List()
		if err != nil || files.CopyTo(t.TempDir()) != nil {
			t.Fatal(err)
		}
		if sh(t, folderOf(s), swap); files.CopyTo(t.TempDir()) == nil {
			t.Errorf("copied after: %s", swap)
		}
	}
}

func TestTheDigestFollowsTheNamedFilesAlone(t *testing.T) {
	s := newProject(t)
	s.Sources = []string{"src"}
	digest := func() string {
		files, err := s.List()
		if err != nil {
			t.Fatal(err)
		}
		return files.Digests()["src"]
	}
	for change, counts := range map[string]bool{
		"echo more >>a.txt": false, "touch src/deep/c": false,
		"echo more >>src/deep/c": true, "chmod +x src/deep/c": true, "ln -s x src/link": true,
	} {
		before := digest()
		if sh(t, folderOf(s), change); (digest() != before) != counts {
			t.Errorf("%s: want a new digest: %v", change, counts)
		}
	}
}

func folderOf(s Selection) string {
	tree, _ := s.From.(WorkTree)
	return tree.Name()
}
