//go:build long

package agents

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"lazaret/tests/lab"
)

const (
	defaultBase = "docker.io/library/node:24-trixie-slim"
	pnpmDir     = lab.Cache + "/tools/pnpm10/node_modules/pnpm"
)

// baseWithDocker is an id. With the same one, a further night reuses the agent's image.
var baseWithDocker string

// cartTest needs the set-up's package, its neighbour in the workspace, and a Postgres that has run the init script and
// in which no other test has been.
const cartTest = `const assert = require('assert'), fs = require('fs')
require('child_process').execSync('greeter')
assert.equal(require('prices'), 42, 'the price is wrong')
assert(!fs.existsSync('../../banners') || fs.readdirSync('../../banners').length < 2, 'there is room for one banner')
const frame = (kind, text) => {
  const length = Buffer.alloc(4)
  length.writeUInt32BE(text.length + 4)
  return Buffer.concat([Buffer.from(kind), length, Buffer.from(text)])
}
const db = require('net').connect(5432, 'localhost')
db.write(frame('', '\0\x03\0\0user\0postgres\0database\0shop\0\0'))
db.write(frame('Q', 'create table only_once as select * from goods\0'))
db.write(frame('X', ''))
let answer = ''
db.on('data', data => { answer += data })
db.on('close', () => assert.match(answer, /SELECT 1/))
`

// newUser has never used Lazaret, but for the image that it builds and the login. Local images and the lab's mirrors
// stand in for the public ones, under their names.
func newUser(t *testing.T) *lab.User {
	w := newWorkshop(t, lab.Podman4)
	u := lab.New(t, w.Variant)
	lab.DNS.Set(t, "registry.npmjs.org", lab.OtherInternet)
	w.registry.publish(t, "greeter", "1.0.0")
	w.registry.publish(t, "testcontainers", "1.0.0") // only its name counts here; tests/docker runs the real one
	manifest, err := os.ReadFile(pnpmDir + "/package.json")
	must(t, err)
	u.Sh("tar -C " + pnpmDir + " --transform 's/^[.]/package/' -czf ~/pnpm.tgz .")
	w.registry.add(t, u.Path("~/pnpm.tgz"), manifest)
	u.MakeDatabaseImage()
	if baseWithDocker == "" {
		u.AddDocker("localhost/with-docker", base)
		baseWithDocker = u.Must("podman", "image", "inspect", "--format={{.Id}}", "localhost/with-docker")
	}
	for name, standIn := range map[string]string{defaultBase: baseWithDocker, "docker.io/library/postgres:17": lab.DatabaseImage} {
		u.Must("podman", "tag", standIn, name)
		t.Cleanup(func() { u.Run("podman", "untag", name, name) })
	}
	u.Launch("build", "claude").Expect(0)

	screen := u.Terminal("")
	screen.Resize(1000, 50)
	screen.Enter("lazaret-launch login claude")
	state := regexp.MustCompile(`state=[\w-]+`).FindString(screen.WaitFor("Paste code"))
	pasteCode(u, screen, strings.TrimPrefix(state, "state="))
	screen.WaitFor("login is kept on this machine")
	screen.Close()
	return u
}

// cloneProject gives the user a fresh clone of a project with these files, and takes it through init and trust.
func cloneProject(u *lab.User, name string, files map[string]string, lock string) *lab.User {
	authors := u.In("~/authors/" + name)
	for file, content := range files {
		authors.WriteFile(file, content)
	}
	authors.Sh(`(PATH=` + fetched + `/node/bin:$PATH; export NODE_EXTRA_CA_CERTS=` + lab.CAFile + `; ` + lock + `)
		printf 'node_modules\n.env\n' >.gitignore; git init -q -b main; git add .; git commit -qm First
		git clone -q --bare . ~/` + name + `.git; git clone -q ~/` + name + `.git ~/` + name)
	clone := u.In("~/" + name)
	u.T.Log(clone.Launch("init").Expect(0))
	u.T.Log(clone.Launch("trust", "--yes").Expect(0))
	return clone
}

// cloneShop is a pnpm monorepo with Postgres and an init script. The user has a secret in it.
func cloneShop(u *lab.User) *lab.User {
	shop := cloneProject(u, "shop", map[string]string{
		"package.json":                 `{"name": "shop", "private": true, "scripts": {"test": "pnpm --recursive test"}}`,
		"pnpm-workspace.yaml":          "packages:\n  - packages/*\n",
		"packages/prices/package.json": `{"name": "prices", "version": "1.0.0"}`,
		"packages/prices/index.js":     "module.exports = 42\n",
		"packages/cart/package.json": `{"name": "cart", "scripts": {"test": "node test.js"},
			"dependencies": {"greeter": "1.0.0", "prices": "workspace:*"}}`,
		"packages/cart/test.js": cartTest,
		"db/goods.sql":          "create table goods as select 'tea' as name;\n",
		"compose.yaml": `services:
  db:
    image: postgres:17
    environment: {POSTGRES_DB: shop}
    ports: ["5432:5432"]
    volumes: ["./db:/docker-entrypoint-initdb.d:ro"]
`,
	}, "node "+pnpmDir+"/bin/pnpm.cjs install --lockfile-only")
	shop.WriteFile(".env", "PAYMENT_KEY=kept-in-env\n")
	return shop
}

// cloneBlog is an npm project whose developers use Docker.
func cloneBlog(u *lab.User) *lab.User {
	return cloneProject(u, "blog", map[string]string{
		"package.json": `{"name": "blog", "scripts": {"test": "greeter"}, "dependencies": {"greeter": "1.0.0"},
			"devDependencies": {"testcontainers": "1.0.0"}}`,
		"title.txt":       "plain\n",
		"only-in-blog.md": "only-in-blog\n",
	}, "npm install --package-lock-only --no-audit")
}
