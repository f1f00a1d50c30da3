package settings

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lazaret/internal/state/dirs"
)

func TestADirectoryLeavesPathAsSoonAsASandboxCanWriteIt(t *testing.T) {
	top, _ := filepath.EvalSymlinks(t.TempDir())
	err := errors.Join(
		os.MkdirAll(top+"/project/bin", 0o700), os.Mkdir(top+"/bin", 0o700),
		os.Symlink("project/bin", top+"/into"), os.Symlink("../bin", top+"/project/out"), os.Symlink("project/out", top+"/through"),
	)
	if err != nil {
		t.Fatal(err)
	}
	existing := strings.Join([]string{top + "/project/bin", top + "/into", top + "/through", top + "/bin"}, ":")
	t.Setenv("PATH", existing+":.::"+top+"/missing:/proc/self/cwd")
	r := &Reader{Dirs: dirs.Dirs{State: top + "/state"}}
	if err := r.Distrust(); err != nil || os.Getenv("PATH") != existing {
		t.Errorf("before any launch: %s, %v", os.Getenv("PATH"), err)
	}
	if err := r.Distrust(top + "/project"); err != nil || os.Getenv("PATH") != top+"/bin" {
		t.Errorf("after one: %s, %v", os.Getenv("PATH"), err)
	}
}
