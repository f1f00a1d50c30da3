package clone

import (
	"os/exec"
	"strings"
	"testing"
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

func TestACopyIsFaithfulAndFollowsNoSymlink(t *testing.T) {
	for mode, want := range map[Mode]string{Copy: "old 1", Replace: "new 1", Link: "old 2"} {
		top := t.TempDir()
		sh(t, top, `mkdir -p from/dir/deep from/trap to outside; echo secret >outside/file; mkfifo from/fifo
			echo text >from/dir/deep/file; chmod 2751 from/dir/deep/file; ln -s ../../outside from/dir/link
			touch -d 2001-01-01 from/dir/deep/file from/dir/deep; echo new | tee from/both from/trap/planted
			echo old >to/both; ln -s ../outside to/trap`)
		if err := Tree(t.Context(), top+"/from", top+"/to", mode); err != nil {
			t.Fatal(err)
		}
		const describe = `find dir -printf '%p %y %m %T@ %l\n' | sort; cat dir/deep/file`
		if from, to := sh(t, top+"/from", describe), sh(t, top+"/to", describe); from != to {
			t.Errorf("mode %d made\n%s\nof\n%s", mode, to, from)
		}
		if got := sh(t, top, "cat to/both; stat -c %h to/dir/deep/file; ls outside"); got != want+" file" {
			t.Errorf("mode %d: %s", mode, got)
		}
	}
}
