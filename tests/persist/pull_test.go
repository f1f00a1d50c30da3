package persist

import (
	"net/http"
	"path"
	"strings"
	"testing"

	"lazaret/tests/lab"
)

// registry serves one image, as `podman push` wrote it to dir, under every name but "absent".
func registry(dir string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.Contains(r.URL.Path, "/absent/"):
			http.Error(w, `{"errors": [{"code": "MANIFEST_UNKNOWN", "message": "manifest unknown"}]}`, http.StatusNotFound)
		case strings.Contains(r.URL.Path, "/manifests/"):
			w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
			http.ServeFile(w, r, dir+"/manifest.json")
		case strings.Contains(r.URL.Path, "/blobs/"):
			http.ServeFile(w, r, dir+"/"+strings.TrimPrefix(path.Base(r.URL.Path), "sha256:"))
		}
	})
}

func TestAMissingImageIsPulledInPlainSight(t *testing.T) {
	lab.DNS.Set(t, "registry.example.com", lab.Internet)
	lab.Each(t, func(t *testing.T, u *lab.User) {
		u.Sh(`echo 'int puts(const char *); int main(int n, char **v) { puts(v[1]); }' | gcc -static -xc -o main -
			tar c main | podman import --quiet --change 'ENTRYPOINT ["/main"]' --change 'CMD ["its own command"]' - localhost/small
			podman push --quiet --format oci localhost/small dir:pushed; podman rmi localhost/small`)
		server := lab.World.HTTPS(t, lab.At(lab.Internet, 443), registry(u.Path("pushed")))
		u.Config(profile("far", "registry.example.com/small:1", "/root") + profile("absent", "registry.example.com/absent:1", "/root"))

		first := u.Launch("far").Expect(0, "pulling registry.example.com/small:1", "Copying blob")
		if first.Stdout != "its own command\n" {
			t.Errorf("stdout belongs to the command: %v", first)
		}
		connections := server.Connections()
		if again := u.Launch("far").Expect(0, "its own command"); strings.Contains(again.Stderr, "pulling") || server.Connections() != connections {
			t.Errorf("pulled twice: %v", again)
		}
		u.Launch("absent").Expect(125, "manifest unknown", "cannot pull the image registry.example.com/absent:1", "podman login")
		u.NothingLeft()
	})
}
