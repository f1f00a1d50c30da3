package network

import (
	"net/http"
	"testing"

	"lazaret/tests/lab"
)

func TestPrivateDependenciesReachTheSetUpAndBuilds(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	repository := serveGit(u)
	lab.World.HTTPS(t, ":443", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case password == realKey:
			repository.ServeHTTP(w, r)
		case r.Header.Get("Authorization") == "Bearer "+realKey:
			lab.Text("package"+r.URL.Path+"\n").ServeHTTP(w, r)
		default:
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	lab.DNS.Set(t, "npm.example.test", lab.Internet)
	u.Setenv("REAL_OTHER", otherKey)
	// The command does not hold the value, so that a search finds only where it was stored.
	const secret = `secrets.TOKEN = { from = "command:printf %s%s sk-ant-api03-This MarkerStandsForARealKey", `
	const fetch = `test -z "$OTHER" && curl -fsS -H "Authorization: Bearer $TOKEN" https://npm.example.test`
	configure(u, `egress = "listed"`, secret+`domains = ["GET npm.example.test"], setup = true }`,
		`env.GIT_CONFIG_PARAMETERS = "'credential.helper=!echo username=git; echo password=$TOKEN; :'"`, // as in the guide
		`secrets.OTHER = { from = "env:REAL_OTHER", domains = ["other.example.test"] }`)
	u.WriteFile("Dockerfile", "FROM "+lab.BaseImage+"\nRUN "+fetch+"/build >/built\n")
	u.WriteFile("lazaret.toml", "[project]\ndockerfile = 'Dockerfile'\nsandbox_dirs = ['deps']\nsetup = '"+fetch+
		"/setup >deps/got && git clone -q https://npm.example.test/repo.git /tmp/repo && cat /tmp/repo/file >>deps/got'\n")
	u.Sh("git init -q; git add .; git commit -qm first")
	u.Launch("trust", "--yes").Expect(0)
	u.Inside("net", "cat /built deps/got").Expect(0, "package/build\npackage/setup\ncontent")
	if files := u.Run("podman", "unshare", "grep", "-rlsF", "-D", "skip", realKey, u.Home, u.Runtime).Stdout; files != "" {
		t.Errorf("the value is in %s", files)
	}
	lacks(t, "the image", u.Sh("podman image inspect $(podman images -q)"), realKey, "TOKEN=sk")

	configure(u, secret+`domains = ["npm.example.test"], setup = true }`)
	u.Launch("check", "net").Expect(125, "must be download only")
	configure(u)
	u.WriteFile("lazaret.toml", `profiles.net.secrets.KEY = { from = "command:touch `+u.Path("MARKER")+`", domains = ["a.test"] }`)
	u.Launch("trust", "--yes")
	u.Inside("net", "true").Expect(125, "lazaret.toml:1", "cannot name a command")
	if u.Exists("MARKER") {
		t.Error("a project's command ran on the host")
	}
}
