package lab

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// DockerFiles holds Debian's Docker, unpacked in root/ and as a repository in debian/, and testcontainers/.
const DockerFiles = Cache + "/docker"

// AddDocker makes the image name of the image from, which is Debian 13, and a Docker engine.
// With docker = true Lazaret would do that itself, but apt takes much longer.
func (u *User) AddDocker(name, from string) {
	u.T.Helper()
	maker := *u
	maker.Project = DockerFiles + "/root"
	maker.DeriveImage(name, from, "cp -a /project/usr /")
}

// Hub is a mock of Docker Hub. As there, a pull takes a token from a second server and the layers from a third.
type Hub struct {
	files    map[string][]byte // by the end of their path
	requests atomic.Int64
}

// ServeHub serves Docker Hub on port 443 of address until the test ends. It has the image busybox.
func ServeHub(t testing.TB, address string) *Hub {
	t.Helper()
	h := &Hub{files: map[string][]byte{}}
	h.Add(t, "busybox", busybox(t), map[string]any{"Cmd": []string{"sh"}})
	for _, name := range []string{"registry-1.docker.io", "auth.docker.io", "production.cloudflare.docker.com"} {
		DNS.Set(t, name, address)
	}
	World.HTTPS(t, At(address, 443), h)
	return h
}

// Add publishes an image of one layer, with any tag, before the first pull. config is as in an OCI image.
func (h *Hub) Add(t testing.TB, name string, layer []byte, config map[string]any) {
	t.Helper()
	encode := func(value map[string]any) []byte {
		text, err := json.Marshal(value)
		check(t, err)
		return text
	}
	store := func(kind string, data []byte) map[string]any {
		digest := digestOf(data)
		h.files[digest] = data
		return map[string]any{"mediaType": "application/vnd.oci.image." + kind, "digest": digest, "size": len(data)}
	}
	manifest := encode(map[string]any{
		"schemaVersion": 2, "mediaType": manifestType, "layers": []any{store("layer.v1.tar", layer)},
		"config": store("config.v1+json", encode(map[string]any{
			"architecture": runtime.GOARCH, "os": "linux", "config": config,
			"rootfs": map[string]any{"type": "layers", "diff_ids": []string{digestOf(layer)}},
		})),
	})
	h.files[name] = manifest
}

const manifestType = "application/vnd.oci.image.manifest.v1+json"

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// Requests counts all that it has been asked so far.
func (h *Hub) Requests() int { return int(h.requests.Load()) }

func (h *Hub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.requests.Add(1)
	image, _, isManifest := strings.Cut(strings.TrimPrefix(r.URL.Path, "/v2/library/"), "/manifests/")
	switch {
	case r.Host == "auth.docker.io":
		_, _ = fmt.Fprint(w, `{"token": "anonymous"}`)
	case r.Host == "production.cloudflare.docker.com":
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(h.files[path.Base(r.URL.Path)]))
	case r.Header.Get("Authorization") != "Bearer anonymous":
		w.Header().Set("WWW-Authenticate", `Bearer realm="https://auth.docker.io/token",service="registry.docker.io"`)
		w.WriteHeader(http.StatusUnauthorized)
	case !isManifest:
		http.Redirect(w, r, "https://production.cloudflare.docker.com"+r.URL.Path, http.StatusTemporaryRedirect)
	case h.files[image] == nil:
		http.NotFound(w, r)
	default:
		w.Header().Set("Content-Type", manifestType)
		w.Header().Set("Docker-Content-Digest", digestOf(h.files[image]))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(h.files[image]))
	}
}

// busybox returns a layer with Debian's static busybox. With a sandbox's /usr mounted, that one's programs run too.
func busybox(t testing.TB) []byte {
	const file = DockerFiles + "/root/usr/bin/busybox"
	program, err := os.ReadFile(file)
	check(t, err)
	applets, err := exec.Command(file, "--list").Output()
	check(t, err)
	links := map[string]string{"lib": "usr/lib", "lib64": "usr/lib64"}
	for applet := range strings.FieldsSeq(string(applets)) {
		links["bin/"+applet] = "/busybox"
	}
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for _, dir := range []string{"bin/", "tmp/"} {
		check(t, archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: dir, Mode: 0o755}))
	}
	for name, target := range links {
		check(t, archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}))
	}
	check(t, archive.WriteHeader(&tar.Header{Name: "busybox", Mode: 0o755, Size: int64(len(program))}))
	_, err = archive.Write(program)
	check(t, err)
	check(t, archive.Close())
	return layer.Bytes()
}
