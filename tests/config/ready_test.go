package config

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"lazaret/tests/lab"
)

// servePackage is a package registry with one archive, and pages for every other address.
func servePackage(t *testing.T, suffix string, files, pages map[string]string) {
	var archive bytes.Buffer
	zipped := zip.NewWriter(&archive)
	for name, content := range files {
		file, err := zipped.Create(name)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = fmt.Fprint(file, content)
	}
	_ = zipped.Close()
	lab.World.HTTPS(t, lab.At(lab.Internet, 443), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if page, found := pages[r.URL.Path]; found {
			w.Header().Set("Content-Type", "text/html")
			_, _ = fmt.Fprint(w, page)
		} else if strings.HasSuffix(r.URL.Path, suffix) {
			_, _ = w.Write(archive.Bytes())
		} else {
			http.NotFound(w, r)
		}
	}))
}

// cloneAndTrust commits files, and takes a fresh clone of them through init and trust.
func cloneAndTrust(u *lab.User, files map[string]string) *lab.User {
	for name, content := range files {
		u.WriteFile(name, content)
	}
	u.Sh("git init -q && git add . && git -c user.name=Dev -c user.email=dev@example.com commit -qm first && git clone -q . ../clone")
	clone := u.In(u.Dir + "/clone")
	clone.Launch("init").Expect(0)
	clone.Launch("trust", "--yes").Expect(0)
	return clone
}

// asAnAgent gives a profile the network of the agents' profiles.
const asAnAgent = "egress = 'listed'\nallow_domains = ['@packages']\n"

func TestAPythonProjectGoesFromCloneToPassingTests(t *testing.T) {
	lab.DNS.Set(t, "pypi.org", lab.Internet)
	const wheel = "twice-1.0-py3-none-any.whl"
	servePackage(t, wheel, map[string]string{
		"twice.py":                     "def twice(n): return 2 * n\n",
		"twice-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: twice\nVersion: 1.0\n",
		"twice-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"twice-1.0.dist-info/RECORD":   "",
	}, map[string]string{"/simple/twice/": `<a href="/` + wheel + `">` + wheel + `</a>`})
	u := lab.New(t, lab.Podman4)
	u.Config("[profiles.box]\nimage = '" + lab.BaseImage + "'\n" + asAnAgent)
	u = cloneAndTrust(u, map[string]string{
		"requirements.txt": "twice==1.0\n",
		"test_it.py":       "import twice, unittest\nclass It(unittest.TestCase):\n  def test(self): self.assertEqual(twice.twice(2), 4)\n",
	})
	u.Launch("box", "--", "python", "-m", "unittest").Expect(0, "Ran 1 test", "OK")
	if u.Exists(".venv/bin") {
		t.Error("the sandbox's packages are in the user's directory")
	}
}

func TestAGoProjectGoesFromCloneToPassingTests(t *testing.T) {
	lab.DNS.Set(t, "proxy.golang.org", lab.Internet)
	const module, source = "module example.com/twice\n", "package twice\n\nfunc Of(n int) int { return 2 * n }\n"
	servePackage(t, ".zip", map[string]string{"example.com/twice@v1.0.0/go.mod": module, "example.com/twice@v1.0.0/twice.go": source},
		map[string]string{"/example.com/twice/@v/v1.0.0.mod": module, "/example.com/twice/@v/v1.0.0.info": `{"Version": "v1.0.0"}`})
	u := lab.New(t, lab.Podman4)
	u.Config("[profiles.shell]\nenv.GOFLAGS = '-gcflags=all=-N'\n" + asAnAgent) // which compiles sooner
	u = cloneAndTrust(u, map[string]string{
		"go.mod": "module app\n\ngo 1.21\n\nrequire example.com/twice v1.0.0\n",
		"go.sum": fmt.Sprintf("example.com/twice v1.0.0 %s\nexample.com/twice v1.0.0/go.mod %s\n",
			goSum("example.com/twice@v1.0.0/go.mod", module, "example.com/twice@v1.0.0/twice.go", source), goSum("go.mod", module)),
		"app_test.go": `package app; import ("testing"; "example.com/twice"); func Test(t *testing.T) { if twice.Of(2) != 4 { t.Fail() } }`,
	})
	// The host's image has Go, so the image that init names is not pulled. The tests find the module without a network.
	tests := u.Launch("shell", "--branch", "--", "env", "GOPROXY=off", "go", "test", "-vet=off", "-x").Expect(0, "PASS")
	if strings.Contains(tests.Stderr, " -p example.com/twice ") || strings.Contains(tests.Stderr, " -p testing ") {
		t.Errorf("the sandbox compiled a dependency again:\n%s", tests)
	}
}

// goSum hashes files, given as names and contents in order, as go.sum does.
func goSum(files ...string) string {
	sum := sha256.New()
	for i := 0; i < len(files); i += 2 {
		_, _ = fmt.Fprintf(sum, "%x  %s\n", sha256.Sum256([]byte(files[i+1])), files[i])
	}
	return "h1:" + base64.StdEncoding.EncodeToString(sum.Sum(nil))
}
