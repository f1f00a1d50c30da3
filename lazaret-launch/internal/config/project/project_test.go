package project

import (
	"os"
	"path/filepath"
	"testing"
)

func anyTop(string) bool { return true }

func TestFind(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{"repo/.git/HEAD", "repo/a/b/f", "repo/linked/.git", "repo/linked/c/f", "repo/empty/.git/f", "plain/d/f"} {
		_ = os.MkdirAll(filepath.Dir(top+"/"+file), 0o755)
		if err := os.WriteFile(top+"/"+file, nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("repo/a", top+"/alias"); err != nil {
		t.Fatal(err)
	}
	for dir, want := range map[string]Project{
		"repo":          {top + "/repo", "", true},
		"repo/a/b":      {top + "/repo", "a/b", true},
		"alias/b":       {top + "/repo", "a/b", true},
		"repo/linked/c": {top + "/repo/linked", "c", true},
		"repo/empty":    {top + "/repo", "empty", true},
		"plain/d":       {top + "/plain/d", "", false},
	} {
		if got, err := find(top+"/"+dir, anyTop); got != want || err != nil {
			t.Errorf("%s: got %+v, %v; want %+v", dir, got, err, want)
		}
	}
	if _, err := find(top+"/absent", anyTop); err == nil {
		t.Error("found a project in a directory that does not exist")
	}
}
