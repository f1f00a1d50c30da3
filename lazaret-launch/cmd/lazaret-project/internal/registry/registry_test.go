package registry

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

type entry struct {
	tar.Header
	content string
}

func file(name, content string) entry {
	return entry{tar.Header{Name: name, Size: int64(len(content)), Typeflag: tar.TypeReg}, content}
}

func pack(entries ...entry) []byte {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for _, e := range entries {
		_ = archive.WriteHeader(&e.Header)
		_, _ = archive.Write([]byte(e.content))
	}
	_ = archive.Close()
	_ = zipped.Close()
	return packed.Bytes()
}

func TestFetchChecksTheDigest(t *testing.T) {
	layer := pack(file("./a", "honest"), entry{Header: tar.Header{Name: "./install.sh", Linkname: "./a", Typeflag: tar.TypeLink}})
	served := layer
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v2/a/b/manifests/1" {
			_, _ = w.Write(served)
			return
		}
		w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
		_, _ = fmt.Fprintf(w, `{"layers": [{"mediaType": "application/vnd.devcontainers.layer.v1+tar", "digest": "sha256:%x", "size": %d}]}`,
			sha256.Sum256(layer), len(layer))
	}))
	defer server.Close()
	id := strings.Replace(server.URL, "http://127.0.0.1", "localhost", 1) + "/A/b:1"
	dir := t.TempDir()
	err := fetch(t.Context(), id, dir)
	if text, _ := os.ReadFile(dir + "/install.sh"); err != nil || string(text) != "honest" {
		t.Errorf("%q, %v", text, err)
	}
	served = bytes.Clone(layer)
	served[4]++ // gzip's time, which nothing else checks
	if fetch(t.Context(), id, t.TempDir()) == nil {
		t.Error("another layer was accepted")
	}
}

// FuzzUnpack checks that no archive writes beside its folder.
func FuzzUnpack(f *testing.F) {
	link := entry{Header: tar.Header{Name: "link", Linkname: "..", Typeflag: tar.TypeSymlink}}
	f.Add(pack(file("../out", "x")))
	f.Add(pack(link, file("link/out", "x")))
	f.Add(pack(entry{Header: tar.Header{Name: "d", Typeflag: tar.TypeDir}}, file("d/a", "x"), file("/out", "x")))
	f.Fuzz(func(t *testing.T, archive []byte) {
		top := t.TempDir()
		_ = unpack(bytes.NewReader(archive), top+"/feature")
		if entries, _ := os.ReadDir(top); len(entries) > 1 {
			t.Errorf("wrote %v", entries)
		}
	})
}
