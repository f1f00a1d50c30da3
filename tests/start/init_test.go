package start

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"testing"

	"lazaret/tests/lab"
)

// goesFromCloneToVerdict commits the project's files, and takes a clone through init, trust and one task. Its profile
// has the programs in tools, and the network of the built-in ones.
func goesFromCloneToVerdict(t *testing.T, tools string, files map[string]string) {
	d := newDev(t)
	d.Config(fmt.Sprintf("[profiles.shell]\npath = ['%s/bin']\nvolumes = [{host = %[1]q, container = %[1]q, mode = 'ro'}]\n", tools))
	for name, content := range files {
		d.WriteFile(name, content)
	}
	d.commit("git add .")
	d.Sh("git clone -q . ../clone")
	clone := d.In("../clone")
	clone.Launch("init").Expect(0)
	clone.Launch("trust", "--yes").Expect(0)
	started := clone.Launch("shell", "--name", "a", "--task", "echo more >>README; git commit -qam more").Expect(0)
	silentOn(t, started, "uncommitted changes") // init's file is in force
	if waited := clone.Launch("wait", "a"); waited.Code != 0 {
		t.Fatal(waited, clone.Launch("show", "a"))
	}
	clone.Launch("ps", "-a").Expect(0, "passed")
}

func TestAUvProjectGoesFromCloneToItsVerdict(t *testing.T) {
	t.Parallel()
	var wheel bytes.Buffer
	zipped := zip.NewWriter(&wheel)
	for name, content := range map[string]string{
		"twice.py":                     "def twice(n): return 2 * n\n",
		"twice-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: twice\nVersion: 1.0\n",
		"twice-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"twice-1.0.dist-info/RECORD":   "",
	} {
		file, err := zipped.Create(name)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = fmt.Fprint(file, content)
	}
	_ = zipped.Close()
	lab.DNS.Set(t, "files.pythonhosted.org", lab.Internet)
	lab.World.HTTPS(t, lab.At(lab.Internet, 443), lab.Text(wheel.String()))
	goesFromCloneToVerdict(t, lab.Cache+"/tools/uv", map[string]string{
		"pyproject.toml": "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.9'\n[dependency-groups]\ntest = ['twice']\n",
		"uv.lock": fmt.Sprintf(`version = 1
			requires-python = ">=3.9"
			[[package]]
			name = "app"
			version = "1"
			source = { virtual = "." }
			dev-dependencies.test = [{ name = "twice" }]
			metadata.requires-dev.test = [{ name = "twice" }]
			[[package]]
			name = "twice"
			version = "1.0"
			source = { registry = "https://pypi.org/simple" }
			wheels = [{ url = "https://files.pythonhosted.org/twice-1.0-py3-none-any.whl", hash = "sha256:%x" }]
			`, sha256.Sum256(wheel.Bytes())),
		"test_it.py": "import twice, unittest\nclass It(unittest.TestCase):\n  def test(self): self.assertEqual(twice.twice(2), 4)\n",
	})
}

func TestACargoProjectGoesFromCloneToItsVerdict(t *testing.T) {
	t.Parallel()
	const tools = lab.Cache + "/clients"
	linkers, _ := filepath.Glob(tools + "/bin/*-linux-gnu-cc")
	if len(linkers) == 0 {
		t.Fatal("there is no linker; run: .ci/setup test")
	}
	// This stands in for the image that init names.
	lab.New(t, lab.Podman4).DeriveImage("docker.io/library/rust:1", lab.BaseImage, "ln -s "+linkers[0]+" /usr/local/bin/cc")
	goesFromCloneToVerdict(t, tools, map[string]string{
		".gitignore": "target\nCargo.lock\n",
		"Cargo.toml": "[package]\nname = 'app'\nversion = '1.0.0'\nedition = '2021'\n[lib]\ndoctest = false\n",
		"src/lib.rs": `#[test] fn sees_the_work() { assert!(include_str!("../README").contains("more")) }`,
	})
}
