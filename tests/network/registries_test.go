package network

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha1" //nolint:gosec // Maven's checksum
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"strings"
	"testing"

	"lazaret/tests/lab"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tarball(t *testing.T, files map[string]string) string {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for name, content := range files {
		must(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}))
		_, err := io.WriteString(archive, content)
		must(t, err)
	}
	must(t, archive.Close())
	must(t, zipped.Close())
	return packed.String()
}

func zipFile(t *testing.T, files map[string]string) string {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, content := range files {
		file, err := archive.Create(name)
		must(t, err)
		_, err = io.WriteString(file, content)
		must(t, err)
	}
	must(t, archive.Close())
	return packed.String()
}

// registryFiles holds one package named toy for each registry, by host and path.
func registryFiles(t *testing.T, u *lab.User) map[string]string {
	u.WriteFile("~/deb/DEBIAN/control", debControl)
	u.WriteFile("~/deb/opt/toy", "toy from apt\n")
	u.Sh("chmod -R a+rX ~/deb && dpkg-deb --root-owner-group --build ~/deb ~/toy.deb")
	deb := u.ReadFile("~/toy.deb")
	crate := tarball(t, map[string]string{
		"toy-1.0.0/Cargo.toml": "[package]\nname = \"toy\"\nversion = \"1.0.0\"\n", "toy-1.0.0/src/lib.rs": "// toy from cargo\n",
	})
	const pom = `<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId><artifactId>toy</artifactId>
<version>1</version><packaging>pom</packaging><description>toy from Maven</description></project>`
	return map[string]string{
		"deb.debian.org/debian/Packages": debControl +
			fmt.Sprintf("Filename: toy.deb\nSize: %d\nSHA256: %x\n", len(deb), sha256.Sum256([]byte(deb))),
		"deb.debian.org/debian/toy.deb": deb,

		"registry.npmjs.org/toy": `{"name": "toy", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0":
			{"name": "toy", "version": "1.0.0", "dist": {"tarball": "https://registry.npmjs.org/toy/-/toy-1.0.0.tgz"}}}}`,
		"registry.npmjs.org/toy/-/toy-1.0.0.tgz": tarball(t, map[string]string{
			"package/package.json": `{"name": "toy", "version": "1.0.0"}`, "package/index.js": "// toy from npm\n",
		}),
		"registry.npmjs.org/-/npm/v1/security/advisories/bulk": "{}",

		"pypi.org/simple/toy/": `<!DOCTYPE html><a href="https://files.pythonhosted.org/toy-1.0-py3-none-any.whl">toy</a>`,
		"files.pythonhosted.org/toy-1.0-py3-none-any.whl": zipFile(t, map[string]string{
			"toy.py": "# toy from pip\n", "toy-1.0.dist-info/RECORD": "",
			"toy-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: toy\nVersion: 1.0\n",
			"toy-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		}),

		"proxy.golang.org/example.test/toy/@v/v1.0.0.info": `{"Version": "v1.0.0"}`,
		"proxy.golang.org/example.test/toy/@v/v1.0.0.mod":  "module example.test/toy\n",
		"storage.googleapis.com/proxy-golang-org-prod/example.test:toy-v1.0.0.zip": zipFile(t, map[string]string{
			"example.test/toy@v1.0.0/toy.go": "package toy // toy from go\n",
		}),

		"index.crates.io/config.json": `{"dl": "https://static.crates.io/crates"}`,
		"index.crates.io/3/t/toy": fmt.Sprintf(`{"name": "toy", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "%x"}`,
			sha256.Sum256([]byte(crate))),
		"static.crates.io/crates/toy/1.0.0/download": crate,

		"repo.maven.apache.org/maven2/test/toy/1/toy-1.pom":      pom,
		"repo.maven.apache.org/maven2/test/toy/1/toy-1.pom.sha1": fmt.Sprintf("%x", sha1.Sum([]byte(pom))), //nolint:gosec // see the import
	}
}

const debControl = "Package: toy\nVersion: 1\nArchitecture: all\nMaintainer: Test <test@example.test>\nDescription: toy\n"

// serveRegistries stands in for the package registries under their real names, and for git.example.test.
func serveRegistries(t *testing.T, u *lab.User) *recorder {
	log, files := new(recorder), registryFiles(t, u)
	for address := range files {
		name, _, _ := strings.Cut(address, "/")
		lab.DNS.Set(t, name, lab.Internet)
	}
	lab.DNS.Set(t, "git.example.test", lab.Internet)
	// With this many branches, git compresses its request.
	u.Sh(`git init -q ~/served && cd ~/served && echo toy from git > file && git add file
for i in $(seq 40); do git commit -q --allow-empty -m $i && git branch b$i; done; git config http.receivepack true`)
	git := &cgi.Handler{Path: u.Must("git", "--exec-path") + "/git-http-backend", Stderr: os.Stderr, Env: []string{
		"GIT_PROJECT_ROOT=" + u.Home, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_GLOBAL=" + u.WriteFile("~/server.cfg", "[safe]\ndirectory=*\n"),
	}}
	site := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host == "git.example.test" {
			git.ServeHTTP(w, r)
			return
		}
		log.record(r)
		content, found := files[r.Host+strings.ReplaceAll(r.URL.Path, "/./", "/")]
		switch {
		case r.Host == "proxy.golang.org" && strings.HasSuffix(r.URL.Path, ".zip"):
			http.Redirect(w, r, "https://storage.googleapis.com/proxy-golang-org-prod/example.test:toy-v1.0.0.zip", http.StatusFound)
		case found:
			_, _ = io.WriteString(w, content)
		default:
			http.NotFound(w, r)
		}
	})
	lab.World.HTTP(t, ":80", site)
	lab.World.HTTPS(t, ":443", site)
	return log
}

// clientScripts each fetch toy as a user would, and print a line of it.
var clientScripts = map[string]string{
	"apt": `rm -rf /etc/apt/sources.list.d/*
for scheme in http https; do
	echo "deb [trusted=yes] $scheme://deb.debian.org/debian ./" > /etc/apt/sources.list
	apt-get -qq update --error-on=any && apt-get -qq install --reinstall toy
done; cat /opt/toy`,
	"npm": `echo '{"name": "mine", "version": "1.0.0"}' > package.json
npm install toy && npm audit && cat node_modules/toy/index.js
npm config set //registry.npmjs.org/:_authToken token; ! npm publish`,
	"pip": `pip install -q --target here toy && cat here/toy.py`,
	"go": `export GOROOT=/workspace/go GONOSUMDB=example.test
$GOROOT/bin/go mod download example.test/toy@v1.0.0 && cat ~/go/pkg/mod/example.test/toy@v1.0.0/toy.go`,
	"cargo": `mkdir src && touch src/lib.rs
printf '[package]\nname = "mine"\nedition = "2021"\n[dependencies]\ntoy = "1"\n' > Cargo.toml
cargo vendor -q && cat vendor/toy/src/lib.rs`,
	"Maven": `echo '<project><modelVersion>4.0.0</modelVersion><artifactId>mine</artifactId><parent><groupId>test</groupId>
<artifactId>toy</artifactId><version>1</version><relativePath/></parent></project>' > pom.xml
mvn -q -B --strict-checksums validate && cat ~/.m2/repository/test/toy/1/toy-1.pom`,
	"git": `for version in 0 2; do git -c protocol.version=$version clone -q https://git.example.test/served v$version; done
cd v2 && cat file && ! git push origin HEAD:refs/heads/pushed`,
}

// TestPackageManagersWorkThroughDownloadOnlyNames uses an image that does not trust the lab's CA, or the sandbox's.
func TestPackageManagersWorkThroughDownloadOnlyNames(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	log := serveRegistries(t, u)
	goRoot, err := exec.Command("go", "env", "GOROOT").Output()
	must(t, err)
	for _, name := range []string{"bin/go", "go.env"} {
		data, err := os.ReadFile(strings.TrimSpace(string(goRoot)) + "/" + name)
		must(t, err)
		must(t, os.Chmod(u.WriteFile("go/"+name, string(data)), 0o755))
	}
	const clients, node = lab.Cache + "/clients", lab.Cache + "/agents/node"
	u.Config(fmt.Sprintf(`[profiles.net]
image = %q
egress = "listed"
reveal = ["go/go.env"]
allow_domains = ["@packages", "GET git.example.test"]
volumes = [{host = %[2]q, container = %[2]q, mode = "ro"}, {host = %[3]q, container = %[3]q, mode = "ro"}]
path = ["%[2]s/bin", "%[3]s/bin"]
env.JAVA_TOOL_OPTIONS = "-XX:TieredStopAtLevel=1"`, lab.BaseImage, clients, node))
	s := start(u)
	for client, script := range clientScripts {
		t.Run(client, func(t *testing.T) {
			result := s.with(t).sh(`cd "$(mktemp -d)"; `+script).Expect(0, "toy from "+client)
			if reason := map[string]string{"git": "takes no git push", "npm": "403"}[client]; reason != "" {
				result.Expect(0, reason)
			}
		})
	}
	if t.Failed() {
		return
	}
	log.must(t, "/-/npm/v1/security/advisories/bulk")
	for _, request := range log.requests {
		if request.Method == http.MethodPut {
			t.Errorf("%s got an upload", request.Host)
		}
	}
	lacks(t, "the served repository", u.Sh("git -C ~/served branch"), "pushed")
	s.Wait().Expect(0, "refused registry.npmjs.org:443: it is download-only, and takes no PUT")
}
