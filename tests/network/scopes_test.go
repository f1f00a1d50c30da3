package network

import (
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"lazaret/tests/lab"
)

func TestASecretHasAScope(t *testing.T) {
	u, log := lab.New(t, lab.Podman4), new(recorder)
	site, repository := http.NewServeMux(), serveGit(u)
	site.HandleFunc("/repo.git/", func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != realKey {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		repository.ServeHTTP(w, r)
	})
	site.Handle("/", log)
	lab.World.HTTPS(t, ":443", site)
	lab.World.HTTP(t, ":80", site)
	for _, label := range []string{"api", "open", "hook"} {
		lab.DNS.Set(t, label+".example.test", lab.Internet)
	}
	u.Setenv("REAL_KEY", realKey)
	configure(u, `egress = "listed"`, `allow_domains = ["open.example.test", "POST hook.example.test/in/*"]`,
		`secrets.KEY = { from = "env:REAL_KEY", domains = ["GET api.example.test/repos/acme/*",
			"POST api.example.test/v1/messages", "GET api.example.test/repo.git/*", "GET open.example.test/keyed"] }`)
	s := start(u)
	const ask, api = curl + `--path-as-is -w '[%{http_code}]\n' `, " https://api.example.test"

	s.sh(ask+keyHeader+api+"/repos/other/../acme/shop\n"+ask+keyHeader+"-b session=theirs -d x"+api+"/v1/messages\n"+
		ask+keyHeader+"https://open.example.test/keyed https://open.example.test/unkeyed\n"+
		ask+"-d x https://hook.example.test/in/./a\n"+
		`git clone -q "https://token:$KEY@api.example.test/repo.git" /tmp/clone; cat /tmp/clone/file`).Expect(0, "content")
	for path, keyed := range map[string]bool{
		"/repos/acme/shop": true, "/v1/messages": true, "/keyed": true, "/unkeyed": false, "/in/a": false,
	} {
		if header := log.must(t, path).Header; (header.Get("X-Api-Key") == realKey) != keyed || header.Get("Cookie") != "" {
			t.Errorf("%s came with %v", path, header)
		}
	}

	served := len(log.requests)
	refused := []string{
		keyHeader + "-X DELETE" + api + "/repos/acme/shop",
		keyHeader + api + "/repos/other/x",
		keyHeader + api + "/repos/acme/../other/x",
		keyHeader + api + "/repos/acme/..%2fother/x",
		keyHeader + "-d x" + api + "/v1/files",
		keyHeader + "-H 'Content-Type: application/x-git-upload-pack-request' -d file" + api + "/repo.git/git-upload-pack",
		keyHeader + "-H 'Authorization: Bearer theirs' -d x" + api + "/v1/messages",
		"-H 'X-Api-Key: theirs' -d x" + api + "/v1/messages",
		"-d x" + api + "/v1/messages",
		keyHeader + "http://api.example.test/repos/acme/shop",
		"-d x https://hook.example.test/in/../out",
		"https://hook.example.test/in/a",
	}
	answers := s.sh(ask + strings.Join(refused, "\n"+ask)).Expect(0).Stdout
	if strings.Count(answers, "[403]") != len(refused) || len(log.requests) != served {
		t.Errorf("the server got %d of these requests:\n%s", len(log.requests)-served, answers)
	}
	s.sh("cd /tmp/clone; ! git push origin HEAD:other").Expect(0, "takes no git push")
	u.Launch("log").Expect(0, "that the sandbox has brought itself", `["...", "POST hook.example.test/out"]`)
	s.Wait().Expect(0, "takes no DELETE")
}

func TestTheShellAsksAndAPublicLANIsDenied(t *testing.T) {
	const neighbour = "2001:db8:99::10"
	ip := func(where lab.Namespace, verb string, words ...string) {
		must(t, where.Do(exec.Command("ip", append([]string{"-6", words[0], verb}, words[1:]...)...).Run))
	}
	ip(lab.World, "add", "address", neighbour+"/128", "dev", "eth0")
	defer ip(lab.World, "del", "address", neighbour+"/128", "dev", "eth0")
	ip(lab.Machine, "add", "route", "2001:db8:99::/64", "dev", "eth0")
	defer ip(lab.Machine, "del", "route", "2001:db8:99::/64", "dev", "eth0")
	lab.World.HTTP(t, ":8080", lab.Text("reached"))
	lab.DNS.Set(t, "www.example.test", lab.Internet)
	u, fetch := lab.New(t, lab.Podman4), curl+"'["+neighbour+"]:8080'"

	configure(u)
	u.Inside("net", curl+"www.example.test:8080; ! "+fetch).Expect(0, "reached", `allow_egress = ["...", "[`+neighbour+`]:8080"]`)
	u.Inside("shell", "! "+curl+"www.example.test:8080").Expect(0, "no lazaret-approve was running")
	configure(u, `allow_egress = ["2001:db8:99::/64"]`)
	u.Inside("net", fetch).Expect(0, "reached")
}
