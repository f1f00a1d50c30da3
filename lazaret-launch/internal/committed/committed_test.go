package committed

import (
	"errors"
	"io"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"lazaret/lazaret-launch/internal/committed/objects"
)

func open(t *testing.T, script string) (*Tree, error) {
	t.Helper()
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	cmd := exec.Command("sh", "-ec", `commit() { git add -A; git -c user.name=a -c user.email=a@example.com commit -qm a; }
		`+script)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return Connect(func(requests io.Reader, answers io.Writer) error {
		return objects.Serve(t.Context(), dir+"/p", requests, answers)
	})
}

func TestOnlyTheCommitIsRead(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		tree, err := open(t, `export GIT_DEFAULT_HASH=`+format+`
			git init -q lib; (cd lib; echo library >l; commit)
			git init -q p; cd p; mkdir d; echo committed >d/a; ln -s d link; ln -s ../lib/l out; ln -s loop loop
			git -c protocol.file.allow=always submodule add -q ../lib sub
			id=$(echo large | sha256sum | cut -c-64); store=.git/lfs/objects/$(echo $id | sed -E 's,(..)(..).*,\1/\2,')
			mkdir -p $store; echo large >$store/$id
			printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 6\n' $id >big
			commit; echo edited | tee d/a sub/l >new`)
		if err != nil {
			t.Fatal(err)
		}
		defer tree.Close()
		for name, want := range map[string]string{"d/a": "committed\n", "link/a": "committed\n", "sub/l": "library\n", "big": "large\n"} {
			if got, err := fs.ReadFile(tree, name); string(got) != want {
				t.Errorf("%s: %q, %v", name, got, err)
			}
		}
		for name, want := range map[string]error{
			"new": fs.ErrNotExist, "d/a/b": fs.ErrNotExist, "out": ErrOutside, "../lib/l": ErrOutside, "loop": syscall.ELOOP, "d": syscall.EISDIR,
		} {
			if _, err := fs.ReadFile(tree, name); !errors.Is(err, want) {
				t.Errorf("%s: %v", name, err)
			}
		}
		if found, _ := fs.Glob(tree, "*/?"); strings.Join(found, " ") != "d/a link/a sub/l" {
			t.Errorf("found %q", found)
		}
	}
}

func TestAProjectWithoutACommit(t *testing.T) {
	for _, script := range []string{"mkdir p", "git init -q p"} {
		if _, err := open(t, script); !errors.Is(err, ErrNone) {
			t.Errorf("%s: %v", script, err)
		}
	}
}

func FuzzParseTree(f *testing.F) {
	f.Add([]byte("100644 a\x00" + strings.Repeat("x", 20)))
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, _ := parseTree(data, 20)
		for _, e := range entries {
			if !filepath.IsLocal(e.name) || filepath.Base(e.name) != e.name {
				t.Errorf("accepted %q", e.name)
			}
		}
	})
}
