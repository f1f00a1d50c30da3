package agents

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"lazaret/tests/lab"
)

// fetched holds what ./fetch downloaded.
const fetched = lab.Cache + "/agents"

// The names of the lab's package mirrors.
const (
	npmMirror    = "npm.example.com"
	debianMirror = "debian.example.com"
)

// registry is an npm registry for the fetched packages, and for any that a test publishes.
type registry struct {
	mu       sync.Mutex
	versions map[string]map[string]map[string]any // name, version: manifest
	latest   map[string]string
	tarballs map[string]string
	tokens   []string // each Authorization header that was sent
}

func newRegistry(t *testing.T) *registry {
	r := &registry{versions: map[string]map[string]map[string]any{}, latest: map[string]string{}, tarballs: map[string]string{}}
	tarballs, _ := filepath.Glob(fetched + "/npm/*.tgz")
	if len(tarballs) == 0 {
		t.Fatal("the agents have not been fetched; run: .ci/setup test")
	}
	for _, tarball := range tarballs {
		packageJSON, err := os.ReadFile(tarball + ".json")
		must(t, err)
		r.add(t, tarball, packageJSON)
	}
	return r
}

func (r *registry) add(t *testing.T, tarball string, packageJSON []byte) {
	var manifest map[string]any
	must(t, json.Unmarshal(packageJSON, &manifest))
	name, version := fmt.Sprint(manifest["name"]), fmt.Sprint(manifest["version"])
	dist := map[string]string{"tarball": "https://" + npmMirror + "/-/" + filepath.Base(tarball)}
	if !strings.HasPrefix(tarball, fetched) { // lock files want this, and the agents are too large to hash each time
		packed, err := os.ReadFile(tarball)
		must(t, err)
		sum := sha512.Sum512(packed)
		dist["integrity"] = "sha512-" + base64.StdEncoding.EncodeToString(sum[:])
	}
	manifest["dist"] = dist
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.versions[name] == nil {
		r.versions[name] = map[string]map[string]any{}
	}
	r.versions[name][version], r.tarballs[filepath.Base(tarball)] = manifest, tarball
	if !strings.Contains(version, "-") {
		r.latest[name] = version
	}
}

// publish adds a package with one program of the same name, which prints its name and version.
func (r *registry) publish(t *testing.T, name, version string) {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	packageJSON := fmt.Sprintf(`{"name": %q, "version": %q, "bin": "main.js"}`, name, version)
	for file, content := range map[string]string{
		"package.json": packageJSON,
		"main.js":      fmt.Sprintf("#!/usr/bin/env node\nconsole.log(%q, ...process.argv.slice(2))\n", name+" "+version),
	} {
		must(t, archive.WriteHeader(&tar.Header{Name: "package/" + file, Mode: 0o755, Size: int64(len(content))}))
		_, err := io.WriteString(archive, content)
		must(t, err)
	}
	must(t, archive.Close())
	must(t, zipped.Close())
	tarball := filepath.Join(t.TempDir(), name+"-"+version+".tgz")
	must(t, os.WriteFile(tarball, packed.Bytes(), 0o644))
	r.add(t, tarball, []byte(packageJSON))
}

func (r *registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	name := strings.TrimPrefix(request.URL.Path, "/")
	r.mu.Lock()
	if token := request.Header.Get("Authorization"); token != "" {
		r.tokens = append(r.tokens, token)
	}
	tarball, known := r.tarballs[path.Base(name)], r.versions[name] != nil
	index, _ := json.Marshal(map[string]any{"name": name, "dist-tags": map[string]string{"latest": r.latest[name]}, "versions": r.versions[name]})
	r.mu.Unlock()
	switch {
	case tarball != "":
		http.ServeFile(w, request, tarball)
	case known:
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(bytes.ReplaceAll(index, []byte(npmMirror), []byte(request.Host)))
	default:
		http.NotFound(w, request)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
