package prepared

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestRemoverEmptiesOnlyTheMountsThatItIsToRemove(t *testing.T) {
	const all = "./a ./a/it's ./deps ./deps/.b ./deps/c ./deps/c/d ./file ./link"
	for script, want := range map[string]string{
		`rm -rf deps file`:                 "./a ./a/it's ./deps ./link",
		`rm "$PWD/deps/" --recursive`:      "./a ./a/it's ./deps ./file ./link",
		`cd a; rm -R -- "it's"`:            all,
		`rm -fr link deps/c`:               "./a ./a/it's ./deps ./deps/.b ./file",
		`! rm --force deps`:                all,
		`! rm -- -r deps`:                  all,
		`cd deps; ! rm -rf .`:              all,
		`! rm -r "a/it's" missing`:         all,
		`rm -r deps; rm -r deps; rm -r a/`: "./deps ./file ./link",
	} {
		bin, workspace := t.TempDir(), t.TempDir()
		if err := os.WriteFile(filepath.Join(bin, "rm"), Remover(workspace, []string{"deps", "a/it's"}), 0o755); err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command("sh", "-ec", `mkdir -p deps/c "a/it's"; touch deps/.b deps/c/d file; ln -s deps link
			(`+script+`); find . -mindepth 1 | sort`)
		cmd.Dir, cmd.Env = workspace, []string{"PATH=" + bin + ":" + os.Getenv("PATH")}
		left, err := cmd.Output()
		if got := strings.Join(strings.Fields(string(left)), " "); err != nil || got != want {
			t.Errorf("%s: %v, and left %s", script, err, got)
		}
	}
}
