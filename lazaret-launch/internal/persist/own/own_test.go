package own

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fillWith(text string) func(string) error {
	return func(dir string) error { return os.WriteFile(filepath.Join(dir, "file"), []byte(text), 0o644) }
}

func TestADirectoryIsFilledOnceAndKeptApart(t *testing.T) {
	data := t.TempDir()
	for _, c := range []struct{ project, name, fill, want string }{
		{"p", "a", "first", "first"},
		{"p", "a", "again", "first"},
		{"p", "b", "other name", "other name"},
		{"q", "a", "other project", "other project"},
	} {
		dir, err := Of(data, c.project, c.name).Make("/root/.chat", fillWith(c.fill))
		must(t, err)
		if got, _ := os.ReadFile(dir + "/file"); string(got) != c.want {
			t.Errorf("%+v: the directory holds %q", c, got)
		}
	}
	service, err := Of(data, "p", "a").MakeService("db", nil)
	must(t, err)
	if got := Of(data, "p", "a").Targets(); !slices.Equal(got, []string{"/root/.chat"}) {
		t.Errorf("targets %q", got)
	}
	must(t, RemoveTree(t.Context(), Of(data, "p", "a").Root()))
	must(t, RemoveTree(t.Context(), Of(data, "p", "a").Root()))
	if _, err := os.Stat(service); err == nil || Of(data, "p", "a").Exists() || !Of(data, "q", "a").Exists() {
		t.Error("RemoveTree must take all of one store, and nothing of another")
	}
	if got := Names(data, "p"); !slices.Equal(got, []string{"b"}) {
		t.Errorf("names %q", got)
	}
}

func TestAFailedFillLeavesNothing(t *testing.T) {
	s := Of(t.TempDir(), "p", "a")
	failure := errors.New("interrupted")
	_, err := s.Make("/data", func(dir string) error { return errors.Join(fillWith("half")(dir), failure) })
	if !errors.Is(err, failure) || len(s.Targets()) > 0 {
		t.Fatalf("%v, and it has %q", err, s.Targets())
	}
	must(t, os.MkdirAll(s.Dir("/data")+draftSuffix+"/left-by-a-kill", 0o755))
	dir, err := s.Make("/data", nil)
	if entries, _ := os.ReadDir(dir); err != nil || len(entries) > 0 {
		t.Errorf("%v, and it holds %v", err, entries)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	s := Of(t.TempDir(), "p", "a")
	must(t, s.Open())
	must(t, os.WriteFile(filepath.Join(s.Root(), formatName), []byte("3\n"), 0o600))
	if _, err := s.Make("/data", nil); err == nil || !strings.Contains(err.Error(), "newer Lazaret") {
		t.Errorf("got %v", err)
	}
}

func FuzzEncode(f *testing.F) {
	for _, dir := range []string{"usr", "var/lib/my_db", "a%5F/b:c", "a_changes/b", "a_/_b", "x%draft"} {
		f.Add(dir)
	}
	f.Fuzz(func(t *testing.T, dir string) {
		dir = path.Clean("/" + dir)
		name := Encode(dir)
		ambiguous := strings.Contains(name, "__") || strings.HasSuffix(name, draftSuffix)
		if ambiguous || strings.ContainsAny(name, "/:") || Decode(name) != dir {
			t.Errorf("%q is named %q", dir, name)
		}
	})
}
