package persist

import (
	"crypto/md5"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lazaret/lazaret-launch/internal/persist/fit"
	"lazaret/lazaret-launch/internal/persist/layertree"
)

func tree(t *testing.T, dir string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		file := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestAnImagesLayersAreReadAsOneTree(t *testing.T) {
	root := layertree.Node{Dirs: []string{
		tree(t, t.TempDir(), map[string]string{"a/.wh.gone": "", "a/both": "top", "fresh/" + layertree.OpaqueName: "", "fresh/new": "", "was-dir": "", "was-file/x": ""}),
		tree(t, t.TempDir(), map[string]string{"a/gone/x": "", "a/both": "low", "a/low": "", "fresh/old": "", "was-dir/x": "", "was-file": ""}),
	}}
	var seen []string
	if err := root.Walk(func(n layertree.Node) { seen = append(seen, n.Name+n.Text()) }); err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(seen, " "); got != "/a /a/bothtop /a/low /fresh /fresh/new /was-dir /was-file /was-file/x" {
		t.Errorf("got %s", got)
	}
}

func TestAnInterruptedUpdateIsFinishedByTheNext(t *testing.T) {
	p := Profile{DataRoot: t.TempDir(), Name: "p", Dir: t.TempDir()}
	tree(t, p.record(""), map[string]string{formatName: "1"})
	refit := func(id, passwd string) ([]string, error) {
		root := layertree.Node{Dirs: []string{tree(t, t.TempDir(), map[string]string{"etc/passwd": passwd, "etc/motd": id})}}
		y := p.layer("", "/etc")
		if err := y.prepare(root); err != nil {
			t.Fatal(err)
		}
		return update(fit.Merge, []*layer{y}, root, id)
	}
	if _, err := refit("one", "root:1\n"); err != nil {
		t.Fatal(err)
	}
	// The list of hidden files cannot be written, which stops the update after it has merged.
	tree(t, p.Dir, map[string]string{"etc_changes/passwd": "root:1\nmine:1\n", "etc_changes/motd": "mine", "etc" + hiddenSuffix + "/obstacle": ""})
	if _, err := refit("two", "root:2\nnew:2\n"); err == nil {
		t.Fatal("the obstacle had no effect")
	}
	if err := os.RemoveAll(p.Dir + "/etc" + hiddenSuffix); err != nil {
		t.Fatal(err)
	}
	notes, err := refit("two", "root:2\nnew:2\n")
	passwd := savedText(p.layer("", "/etc"), "passwd")
	if err != nil || len(notes) != 1 || !strings.Contains(notes[0], "/etc/motd") || passwd != "root:2\nnew:2\nmine:1\n" {
		t.Errorf("notes %q, passwd %q, %v", notes, passwd, err)
	}
}

func TestAnUpdateKeepsDeletionsAndYieldsOvertakenPackages(t *testing.T) {
	p := newProfile(t)
	status := func(version string) string {
		return "Package: tool\nStatus: install ok installed\nArchitecture: all\nVersion: " + version + "\n\n"
	}
	usr, state := p.layer("", "/usr"), p.layer("", "/var")
	refit := func(id string, files map[string]string) []string {
		root := layertree.Node{Dirs: []string{tree(t, t.TempDir(), files)}}
		must(t, usr.prepare(root), state.prepare(root))
		notes, err := update(fit.Merge, []*layer{usr, state}, root, id)
		must(t, err)
		return notes
	}
	refit("one", map[string]string{"var/lib/dpkg/status": status("1"), "usr/deleted": "1", "usr/remade/old": "1"})
	tree(t, usr.changes(), map[string]string{
		".wh.deleted": "", ".wh.coming": "", "remade/" + layertree.OpaqueName: "", "tool": "2", "edited": "mine", "same": "same",
	})
	sum := fmt.Sprintf("%x", md5.Sum([]byte("2")))
	tree(t, state.changes(), map[string]string{
		"lib/dpkg/status":            status("2"),
		"lib/dpkg/info/tool.list":    "/usr/tool\n/usr/edited\n",
		"lib/dpkg/info/tool.md5sums": sum + "  usr/tool\n" + sum + "  usr/edited\n",
	})
	notes := refit("two", map[string]string{
		"var/lib/dpkg/status": status("3"), "usr/deleted": "3", "usr/coming": "3", "usr/remade/old": "3", "usr/remade/new": "3",
		"usr/tool": "3", "usr/edited": "3", "usr/same": "same",
	})
	const want = "/coming=3 /edited=mine /remade= /remade/new=3 /same=same /tool=3"
	if got := strings.Join(asFuseShows(t, usr.changes(), usr.lower.Dirs[0]), " "); got != want {
		t.Errorf("got %s", got)
	}
	merged := savedText(state, "lib/dpkg/status")
	if !strings.Contains(merged, "Version: 3") || len(notes) != 1 || !strings.Contains(notes[0], "newer /usr/edited\n") {
		t.Errorf("dpkg has %q, and the notes are %q", merged, notes)
	}
}

func savedText(y *layer, name string) string {
	text, _ := os.ReadFile(filepath.Join(y.changes(), name))
	return string(text)
}
