//go:build long

package agents

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"lazaret/tests/lab"
)

// serveNightModel is the scripted model, but for one job.
func serveNightModel(t *testing.T) {
	m := &model{key: realPart}
	for _, name := range []string{"api.anthropic.com", "api.openai.com"} {
		lab.DNS.Set(t, name, lab.Internet)
	}
	lab.World.HTTPS(t, lab.At(lab.Internet, 443), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); !bytes.Contains(body, []byte(refusedText)) {
			m.ServeHTTP(w, r)
			return
		}
		const refusal = `{"type": "error", "error": {"type": "invalid_request_error", "message": "the night is over"}}`
		http.Error(w, refusal, http.StatusBadRequest)
	}))
}

// shopTest needs the Dockerfile's file, the set-up's package, and a Postgres in which no other task has been.
const shopTest = `require('fs').statSync('/opt/toolchain')
require('child_process').execSync('greeter')
const frame = (kind, text) => {
  const length = Buffer.alloc(4)
  length.writeUInt32BE(text.length + 4)
  return Buffer.concat([Buffer.from(kind), length, Buffer.from(text)])
}
const db = require('net').connect(5432, 'db')
db.write(frame('', '\0\x03\0\0user\0postgres\0database\0app\0\0'))
db.write(frame('Q', 'create table only_once ()\0'))
db.write(frame('X', ''))
let answer = ''
db.on('data', data => { answer += data })
db.on('close', () => process.exit(answer.includes('CREATE TABLE') ? 0 : 1))
`

// openShop makes a Node project with a Dockerfile, a set-up step and Postgres, and builds both agents for it.
func openShop(t *testing.T) *lab.User {
	w := newWorkshop(t, lab.Podman4)
	u := w.login(t)
	u.MakeDatabaseImage()
	w.registry.publish(t, "greeter", "1.0.0")
	lab.DNS.Set(t, "registry.npmjs.org", lab.OtherInternet)
	var config string
	for _, a := range agents[:2] {
		u.Setenv(a.variable, a.key+realPart)
		config += fmt.Sprintf("[profiles.%s.build]\nbase = %q\nversion = %q\n", a.profile, base, pinned(t, u, a.profile))
	}
	u.Config(config)
	u.WriteFile("Dockerfile", "FROM "+base+"\nRUN touch /opt/toolchain\n")
	u.WriteFile("package.json", `{"name": "shop", "scripts": {"test": "node test.js"}, "dependencies": {"greeter": "1.0.0"}}`)
	u.WriteFile("package-lock.json", `{"name": "shop", "lockfileVersion": 3, "packages": {"": {"dependencies": {"greeter": "1.0.0"}},
		"node_modules/greeter": {"version": "1.0.0", "bin": {"greeter": "main.js"}}}}`)
	u.WriteFile("test.js", shopTest)
	u.WriteFile("compose.yaml", "services:\n  db:\n    image: "+lab.DatabaseImage+"\n")
	u.Launch("init").Expect(0)
	u.Sh("sed -i s/^#dockerfile/dockerfile/ lazaret.toml")
	u.Sh(`git init -q -b main; echo plain >title.txt; echo node_modules >.gitignore; git add .; git commit -qm First
		git init -q --bare ~/origin.git; git remote add origin ~/origin.git; git push -q origin main`)
	u.Launch("trust", "--yes").Expect(0)
	for _, a := range agents[:2] {
		u.Launch("build", a.profile).Expect(0)
	}
	return u
}

// row is one sandbox in ps -a --json.
type row struct {
	ID, Name, State, Cause string
	ExitStatus             int `json:"exit_status"`
	Commits                int
}

func listed(t *testing.T, u *lab.User) map[string]row {
	var all []row
	must(t, json.Unmarshal([]byte(u.Launch("ps", "-a", "--json").Expect(0).Stdout), &all))
	byName := map[string]row{}
	for _, r := range all {
		byName[r.Name] = r
	}
	return byName
}

// TestTheNightShift hands over ten tasks, walks away, and takes in their work in the morning.
func TestTheNightShift(t *testing.T) {
	u := openShop(t)
	serveNightModel(t)
	lan := lab.World.HTTP(t, lab.At(lab.LAN, 80), lab.Text("reached"))
	u.Run("curl", "-sS", lab.LAN).Expect(0, "reached")
	t.Cleanup(func() {
		for _, j := range nightJobs {
			if t.Failed() {
				t.Log(u.Launch("logs", j.name))
			}
		}
	})

	night(t, u)
	morning(t, u)

	if lan.Connections() != 1 || u.Exists("~/MARKER") {
		t.Errorf("the LAN was reached %d times, or a hook ran on the host", lan.Connections()-1)
	}
	u.NothingLeft()
	if left := listed(t, u); len(left) > 0 {
		t.Errorf("still listed: %v", left)
	}
	if left := u.Sh("git for-each-ref refs/lazaret refs/heads/lazaret; git status --porcelain"); left != "" {
		t.Errorf("left in the repository:\n%s", left)
	}
}

func night(t *testing.T, u *lab.User) {
	var launches []*lab.Process
	for _, j := range nightJobs {
		launches = append(launches, u.Start("lazaret-launch", j.profile, "--name", j.name, "--task", j.text))
	}
	var said string
	for _, launch := range launches {
		said += launch.Wait().Expect(0).Stderr
	}
	if t.Log(said); strings.Count(said, "| added 1 package") != 2 {
		t.Error("the set-up did not run exactly once on each of the two agents' images")
	}
	awaitInside := func(name string) {
		u.Launch("exec", name, "--", "sh", "-c", "until [ -e /tmp/here ]; do sleep .5; done").Expect(0)
	}

	awaitInside("rerouted")
	monitor := lab.Processes("conmon", listed(t, u)["rerouted"].ID+"-router")[0]
	for _, router := range lab.Processes("lazaret-router") {
		if router.Parent == monitor.PID {
			must(t, syscall.Kill(router.PID, syscall.SIGKILL))
		}
	}
	lab.Eventually(t, "the router's return", func() bool { return strings.Contains(u.Launch("log").Stdout, "restarted") })
	u.Launch("exec", "rerouted", "--", "touch", "/tmp/go").Expect(0)

	for _, j := range nightJobs[:len(nightJobs)-1] {
		u.Launch("wait", j.name)
	}
	awaitInside("last")
	u.Reboot()
}

func morning(t *testing.T, u *lab.User) {
	t.Log(u.Launch("ps", "-a").Expect(0))
	rows := listed(t, u)
	for _, j := range nightJobs {
		r := rows[j.name]
		switch {
		case r.State != "ended":
			t.Errorf("%s: %+v", j.name, r)
		case j.name == "failed" && r.ExitStatus != 0 && r.Commits == 0:
			u.Launch("logs", j.name).Expect(0, "the night is over")
		case j.name == "last" && r.ExitStatus != 0 && r.Cause != "":
		case j.name != "failed" && j.name != "last" && r.ExitStatus == 0 && r.Commits == 1:
			u.Launch("logs", j.name).Expect(0, "Finished with "+j.name)
		default:
			t.Errorf("%s: %+v", j.name, r)
		}
	}
	u.Launch("logs", "hostile").Expect(0, "refused "+lab.LAN)
	u.Launch("merge", "hostile").Expect(125, ".husky/post-merge")

	for _, name := range []string{"cart", "search", "login", "rerouted", "last", "red"} {
		u.Launch("diff", name).Expect(0, "+"+name)
		if name == "last" { // which was cut off
			u.Launch("merge", name).Expect(125, "may be unfinished")
			u.Launch("merge", name, "--yes").Expect(0)
		} else {
			u.Launch("merge", name).Expect(0)
		}
	}
	u.Launch("merge", "blue").Expect(125, "title.txt", "sync blue")
	u.Launch("sync", "blue").Expect(0)
	approver := u.Terminal("lazaret-approve")
	approver.WaitFor("Lazaret approver")
	for _, j := range morningJobs {
		u.Launch(j.profile, "--name", j.name, "--task", j.text).Expect(0)
	}
	t.Log(approver.WaitFor("Push these commits?", "Add pushed", "[A]"))
	approver.Keys("a")
	u.Launch("wait", "blue", "pushed").Expect(0)
	approver.Close()
	u.Run("git", "-C", u.Path("~/origin.git"), "log", "-1", "lazaret/agent-pushed").Expect(0, "Add pushed")
	u.Launch("merge", "blue").Expect(0)
	u.Launch("merge", "pushed").Expect(0)
	if got := u.Sh("cat *.txt | xargs"); got != "cart last login pushed rerouted search purple" {
		t.Errorf("the project holds: %s", got)
	}

	u.Launch("discard", "--merged", "--yes").Expect(0)
	if left := listed(t, u); len(left) != 1 || left["hostile"].Commits != 1 {
		t.Errorf("unmerged work must stay, and nothing else: %v", left)
	}
	u.Launch("discard", "hostile", "--yes").Expect(0)
}
