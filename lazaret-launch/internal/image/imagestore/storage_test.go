package imagestore

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/podman"
)

func touch(t *testing.T, path string) {
	t.Helper()
	if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(path), 0o755) != nil {
		t.Fatal("cannot write ", path)
	}
}

func TestOnDockerHub(t *testing.T) {
	for name, want := range map[string]string{
		"node:22": "docker.io/library/node:22", "team/a": "docker.io/team/a",
		"localhost/a": "localhost/a", "ghcr.io/a/b": "ghcr.io/a/b", "registry:5000/a": "registry:5000/a",
	} {
		if got := onDockerHub(name); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestHasPrograms(t *testing.T) {
	img := image.Image{Env: []string{"PATH=/old", "PATH=/root/bin:/bin:/out"}, Layers: []string{t.TempDir(), t.TempDir()}}
	outside := t.TempDir()
	for _, path := range []string{img.Layers[0] + "/bin/a", img.Layers[1] + "/bin/b", img.Layers[0] + "/root/bin/c", outside + "/d"} {
		touch(t, path)
	}
	if err := os.Symlink(outside, img.Layers[0]+"/out"); err != nil {
		t.Fatal(err)
	}
	if !HasPrograms(img, []string{"a", "b"}) || HasPrograms(img, []string{"a", "c"}) || HasPrograms(img, []string{"d"}) {
		t.Error("only a and b are programs of the image")
	}
}

func TestTheCacheHoldsUntilPodmansListChanges(t *testing.T) {
	storage, d, tools := t.TempDir(), dirs.Dirs{Cache: t.TempDir()}, podman.Tools{Podman: "/absent"}
	img := image.Image{Name: "a", ID: "id", User: "dev", Layers: []string{storage + "/overlay/1/diff"}}
	touch(t, ListFile(img))
	cacheFor(tools, d, "a").store(img, time.Now().Add(-time.Minute))
	if Known(tools, d, "a") {
		t.Error("an answer from before the list's last change was kept")
	}
	cacheFor(tools, d, "a").store(img, time.Now().Add(time.Minute))
	got, err := Resolve(t.Context(), tools, d, AsDockerNames(t.Context(), tools, d, "a"), os.Stderr)
	if err != nil || got.User != "dev" || Known(tools, d, "b") {
		t.Errorf("%+v, %v", got, err)
	}
	if err := os.WriteFile(ListFile(img), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := Resolve(t.Context(), tools, d, "a", os.Stderr); err == nil {
		t.Error("Podman was not asked again")
	}
}
