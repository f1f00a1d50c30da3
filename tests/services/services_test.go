package services

import (
	"strings"
	"testing"

	"lazaret/tests/lab"
)

func TestAServiceIsConfinedLikeItsSandbox(t *testing.T) {
	lab.World.HTTP(t, ":80", lab.Text("reached\n"))
	lab.Each(t, func(t *testing.T, u *lab.User) {
		u.WriteFile("secret", "of the project")
		u.Run("curl", "-sS", lab.LAN).Expect(0, "reached")
		trusted(u, lab.BaseImage, serving("web", "8000", `{ dmesg; echo "internet: $(curl -sm5 `+lab.Internet+`)"
			echo "lan: [$(curl -sm5 `+lab.LAN+`)]"; echo "files: [$(ls /workspace; ls -m /run/lazaret)]"; } > index.html`))
		page := u.Inside("box", "curl -sS web:8000; curl -sSf localhost:8000 >/dev/null").
			Expect(0, "gVisor", "internet: reached", "lan: []").Stdout
		if strings.Contains(page, "secret") || strings.Contains(page, "escalate.sock") || strings.Contains(page, "certs") {
			t.Errorf("the service sees what is the sandbox's:\n%s", page)
		}
		u.NothingLeft()
	})
}

func TestAFailedServiceStopsTheLaunch(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	for toml, said := range map[string][]string{
		serving("db", "8000", `printf 'bad \033]0;title\007setting\n' >&2; exit 3`): {
			"service db ended with status 3 before it was ready", "bad setting", "logs box db",
		},
		"[project.services.db]\nimage = 'localhost/nonesuch'\n": {"service db", "localhost/nonesuch is not in"},
	} {
		trusted(u, lab.BaseImage, toml)
		if u.Inside("box", "touch ran").Expect(125, said...); u.Exists("ran") {
			t.Error("the command ran")
		}
	}
	u.NothingLeft()
}

func TestEachServiceHasItsOwnLoopbackAndAllAnswerOnEach(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	const awaitOne = "until curl -s localhost:8000 >heard; do sleep .1; done; "
	trusted(u, lab.BaseImage, serving("one", "8000", "echo one >index.html")+
		serving("two", "8000", awaitOne+"echo two >index.html")+
		serving("shy", "9000 --bind 127.0.0.1", "echo shy >index.html"))
	const closed = "! nc -z shy 9001 && ! nc -z localhost 9001"
	u.Inside("box", "curl -sS one:8000 two:8000 two:8000/heard localhost:8000 shy:9000 localhost:9000 && "+closed).
		Expect(0, "one\ntwo\none\none\nshy\nshy\n")
}

func TestTheCommandWaitsUntilAServiceIsReady(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	// It listens at once, and is ready only at its third check.
	trusted(u, lab.BaseImage, serving("db", "8000", "true")+
		"ready = ['sh', '-c', 'echo check >> /srv/checks; [ $(wc -l < /srv/checks) -ge 3 ]']\n")
	u.Inside("box", "echo checks: $(curl -sS db:8000/checks | wc -l)").Expect(0, "checks: 3")
	u.Inside("box", "echo checks: $(curl -sS db:8000/checks | wc -l)").Expect(0, "checks: 4")
}

func TestAServiceThatDiesLaterIsNamedAndRefusesClients(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	trusted(u, lab.BaseImage, "[project.services.db]\nimage = '"+lab.BaseImage+"'\n"+
		"command = ['sh', '-c', 'nc -l 8000; echo last words; exit 4']\n")
	u.Launch("box", "-d", "--", "sleep", "infinity").Expect(0)
	u.Launch("exec", "box", "--", "nc", "-z", "db", "8000").Expect(0)
	lab.Eventually(t, "ps to name the service", func() bool {
		return strings.Contains(u.Launch("ps", "--json").Stdout, "service db")
	})
	const refused = 7 // by curl, whose time-out would be 28
	u.Launch("exec", "box", "--", "curl", "-sSm", "60", "db:8000").Expect(refused)
	u.Launch("stop", "box").Expect(0, "service db ended with status 4", "last words")
	u.NothingLeft()
}

func TestAComposeFileThatChangedIsNotUsedUnasked(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	file := "services:\n  web:\n    image: " + lab.BaseImage + "\n    command: python3 -m http.server 8000\n"
	u.WriteFile("compose.yaml", file)
	trusted(u, lab.BaseImage, "[project]\ncompose = 'compose.yaml'\n")
	u.Inside("box", "curl -sSf web:8000 >/dev/null; sed -i s/8000/9000/ compose.yaml").Expect(0)
	u.Inside("box", "true").Expect(125, "compose.yaml", "trust")
	u.Launch("trust", "--yes").Expect(0)
	u.Inside("box", "curl -sSf web:9000 >/dev/null").Expect(0)
}
