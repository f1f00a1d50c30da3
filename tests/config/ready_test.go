package config

import (
	"archive/zip"
	"bytes"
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
