package config

import (
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"os/exec"
	"path"
	"strings"
	"testing"

	"lazaret/tests/lab"
)

// serveNpm stands in for npm's registry, with the real pnpm and Yarn, and a package called twice.
// It returns the checksum of that one.
func serveNpm(t *testing.T, u *lab.User) (integrity string) {
	u.WriteFile("~/twice/package.json", `{"name": "twice", "version": "1.0.0"}`)
	u.WriteFile("~/twice/index.js", "module.exports = n => 2 * n")
	pages := map[string]string{}
	for dir, manifest := range map[string]string{
		lab.Cache + "/tools/pnpm10/node_modules/pnpm": `"version": "10.0.0", "bin": {"pnpm": "bin/pnpm.cjs"}`,
		lab.Cache + "/tools/yarn1/node_modules/yarn":  `"version": "1.0.0", "bin": {"yarn": "bin/yarn.js"}`,
		u.Path("~/twice"): `"version": "1.0.0"`,
	} {
		name, version := path.Base(dir), strings.Split(manifest, `"`)[3]
		packed, err := exec.Command("tar", "-c", "-I", "gzip -1", "-C", path.Dir(dir), name).Output()
		if err != nil {
			t.Fatalf("cannot pack %s: %v; run: .ci/setup test", dir, err)
		}
		file := fmt.Sprintf("/%s/-/%[1]s-%s.tgz", name, version)
		pages[file] = string(packed)
		pages["/"+name] = fmt.Sprintf(`{"name": %q, "dist-tags": {"latest": %q}, "versions": {%[2]q: {"name": %[1]q, %[3]s,
			"dist": {"tarball": "https://registry.npmjs.org%s"}}}}`, name, version, manifest, file)
	}
	lab.DNS.Set(t, "registry.npmjs.org", lab.OtherInternet)
	lab.World.HTTPS(t, lab.At(lab.OtherInternet, 443), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if pages[r.URL.Path] == "" {
			http.NotFound(w, r)
		}
		_, _ = fmt.Fprint(w, pages[r.URL.Path])
	}))
	sum := sha512.Sum512([]byte(pages["/twice/-/twice-1.0.0.tgz"]))
	return "sha512-" + base64.StdEncoding.EncodeToString(sum[:])
}

func TestAWorkspaceGoesFromCloneToPassingTests(t *testing.T) {
	integrity := serveNpm(t, lab.New(t, lab.Podman4))
	const tarball = "https://registry.npmjs.org/twice/-/twice-1.0.0.tgz"
	for manager, files := range map[string]map[string]string{
		"npm": {"package-lock.json": `{"lockfileVersion": 3, "packages": {"": {"workspaces": ["packages/*"]},
			"packages/a": {"version": "1.0.0", "dependencies": {"twice": "1.0.0"}},
			"node_modules/a": {"resolved": "packages/a", "link": true},
			"node_modules/twice": {"version": "1.0.0", "resolved": "` + tarball + `"}}}`},
		"yarn": {"yarn.lock": "# yarn lockfile v1\n\ntwice@1.0.0:\n  version \"1.0.0\"\n  resolved \"" + tarball + "\"\n  integrity " + integrity + "\n"},
		"pnpm": {
			"package.json":        `{"private": true}`,
			"pnpm-workspace.yaml": "packages:\n  - packages/*\n",
			"pnpm-lock.yaml": `{lockfileVersion: "9.0", settings: {autoInstallPeers: true, excludeLinksFromLockfile: false},
 importers: {.: {}, packages/a: {dependencies: {twice: {specifier: 1.0.0, version: 1.0.0}}}},
 packages: {twice@1.0.0: {resolution: {integrity: "` + integrity + `"}}}, snapshots: {twice@1.0.0: {}}}`,
		},
	} {
		t.Run(manager, func(t *testing.T) {
			t.Parallel()
			u := lab.New(t, lab.Podman4)
			u.Config("[profiles.box]\nimage = '" + lab.BaseImage + "'\npath = ['/opt/node/bin']\n" + asAnAgent +
				"volumes = [{host = '" + lab.Cache + "/agents/node', container = '/opt/node', mode = 'ro'}]\n")
			all := map[string]string{
				".gitignore":              "node_modules\n",
				"package.json":            `{"private": true, "workspaces": ["packages/*"]}`,
				"packages/a/package.json": `{"name": "a", "version": "1.0.0", "dependencies": {"twice": "1.0.0"}, "scripts": {"test": "node test.js"}}`,
				"packages/a/.env":         "FIXTURE=2",
				"packages/a/test.js":      `process.loadEnvFile(); require("assert").equal(require("twice")(process.env.FIXTURE), 4); console.log("it holds")`,
			}
			maps.Copy(all, files)
			u = cloneAndTrust(u, all)
			u.Launch("box", "--branch", "--", "sh", "-c", manager+" --version; "+testCommand(u)).Expect(0, "it holds")
		})
	}
}

// testCommand returns what init has written for project.test.
func testCommand(u *lab.User) string {
	_, line, _ := strings.Cut(u.ReadFile("lazaret.toml"), "\ntest = ")
	return strings.Trim(line, "\"\n")
}
