package network

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"lazaret/tests/lab"
)

const (
	realKey   = "sk-ant-api03-ThisMarkerStandsForARealKey"
	otherKey  = "AnotherMarkerForAnotherDomain"
	keyHeader = ` -H "X-Api-Key: $KEY" `
)

func TestSecrets(t *testing.T) {
	for variant, mode := range map[lab.Variant]string{lab.Podman4: "listed", lab.Podman5: "default"} {
		t.Run(string(variant), func(t *testing.T) { testSecrets(t, lab.New(t, variant), mode) })
	}
}

func testSecrets(t *testing.T, u *lab.User, mode string) {
	log, released, repository := new(recorder), make(chan struct{}), serveGit(u)
	site := http.NewServeMux()
	site.Handle("/", log)
	site.HandleFunc("/repo.git/", func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != realKey {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		repository.ServeHTTP(w, r)
	})
	site.HandleFunc("/socket", func(w http.ResponseWriter, r *http.Request) { log.record(r); echoWebSocket(w, r) })
	site.HandleFunc("/stream", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "data: first\n\n")
		_ = http.NewResponseController(w).Flush()
		select {
		case <-released:
			fmt.Fprint(w, "data: second\n\n")
		case <-r.Context().Done():
		}
	})
	site.HandleFunc("/mirror", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Seen", r.Header.Get("X-Api-Key"))
		fmt.Fprintf(w, "bad key: %s %s", r.Header.Get("X-Api-Key"), r.Header.Get("Authorization"))
	})
	site.Handle("/away", http.RedirectHandler("https://plain.example.test/landed", http.StatusFound))
	lab.World.HTTPS(t, ":443", site)
	lab.World.HTTP(t, ":80", site)
	impostor := &httptest.Server{Listener: lab.World.Listen(t, ":8443"), Config: &http.Server{Handler: site, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, 0)}}
	impostor.StartTLS() // with a certificate that the host does not trust
	defer impostor.Close()
	for _, name := range []string{"api", "x.other", "plain"} {
		lab.DNS.Set(t, name+".example.test", lab.Internet)
	}
	u.Setenv("REAL_KEY", realKey)
	u.Setenv("REAL_OTHER", otherKey)
	configure(u, `egress = "`+mode+`"`, `allow_domains = ["plain.example.test"]`,
		`secrets.KEY = { from = "env:REAL_KEY", domains = ["api.example.test", "api.example.test:8443"] }`,
		`secrets.OTHER = { from = "env:REAL_OTHER", domains = ["*.other.example.test"] }`,
		`secrets.ABSENT = { from = "env:NOT_SET", domains = ["absent.example.test"] }`)
	sb := start(u)
	placeholder := sb.sh(`test -z "${ABSENT+set}"; printf %s "$KEY"`).Expect(0, "sk-ant-api03-").Stdout
	expectKey := func(t *testing.T, path, want string) {
		t.Helper()
		if got := log.must(t, path).Header.Get("X-Api-Key"); got != want {
			t.Errorf("%s came with the key %q, want %q", path, got, want)
		}
	}

	t.Run("real clients trust the CA and the server gets the value", func(t *testing.T) {
		sb.with(t).sh(curl+keyHeader+`-w 'HTTP/%{http_version}\n' https://api.example.test/curl
`+curl+keyHeader+`--http1.1 https://api.example.test/curl1
`+curl+`-u "user:$KEY" https://api.example.test/basic
`+curl+`-H "X-Api-Key: $OTHER" https://x.other.example.test/wildcard
node -e 'fetch("https://api.example.test/node", {headers: {"x-api-key": process.env.KEY}}).then(r => r.text()).then(console.log)'
python3 -c 'import os, ssl, urllib.request as r
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
r.urlopen(r.Request("https://api.example.test/python", headers={"X-Api-Key": os.environ["KEY"]}), context=context)'
git clone -q "https://token:$KEY@api.example.test/repo.git" /tmp/clone; cat /tmp/clone/file`).Expect(0, "HTTP/2", "content")
		sb.with(t).script(webSocketClient, "api.example.test", "443", "X-Api-Key: $KEY").Expect(0, "101", "echo hi")
		for _, path := range []string{"/curl", "/curl1", "/node", "/python", "/socket"} {
			expectKey(t, path, realKey)
		}
		expectKey(t, "/wildcard", otherKey)
		if _, password, _ := log.must(t, "/basic").BasicAuth(); password != realKey {
			t.Errorf("Basic auth came with %q", password)
		}
		if proto := log.must(t, "/curl").Proto; proto != "HTTP/2.0" {
			t.Errorf("the server was spoken to in %s", proto)
		}
	})

	t.Run("responses stream", func(t *testing.T) {
		for _, version := range []string{"--http2", "--http1.1"} {
			p := u.With(t).Start("lazaret-launch", "exec", "net", "--", "curl", "-sSN", version, "https://api.example.test/stream")
			p.WaitFor("data: first")
			released <- struct{}{}
			p.Wait().Expect(0, "data: second")
		}
	})

	t.Run("the value goes nowhere else", func(t *testing.T) {
		s := sb.with(t)
		s.sh(curl + `-d "$KEY" "https://api.example.test/body?key=$KEY"
` + curl + keyHeader + `http://api.example.test/cleartext https://x.other.example.test/wrong-domain -L https://api.example.test/away`).Expect(0)
		if request, body := log.find("/body"); body != placeholder || request.URL.RawQuery != "key="+placeholder {
			t.Errorf("the body %q or the query was changed", body)
		}
		for _, path := range []string{"/cleartext", "/wrong-domain", "/landed"} {
			expectKey(t, path, placeholder)
		}
		s.sh(curl+keyHeader+"https://api.example.test:8443/impostor").Expect(0, "the host does not trust the server")
		s.sh(curl+keyHeader+"-H 'Host: plain.example.test' -w '%{http_code}' https://api.example.test/fronted").Expect(0, "421")
		s.sh(curl+keyHeader+"-X TRACE -w '%{http_code}' https://api.example.test/trace").Expect(0, "405")
		for _, path := range []string{"/impostor", "/fronted", "/trace"} {
			log.never(t, path)
		}
		mirrored := s.sh(curl+keyHeader+`-i -u "u:$KEY" https://api.example.test/mirror`).Expect(0, "bad key: ****", "Basic ****")
		lacks(t, "an answer that repeats the key", mirrored.Stdout, realKey)
	})

	t.Run("only the listed domains are decrypted", func(t *testing.T) {
		s := sb.with(t)
		s.sh(curl+"-v https://api.example.test").Expect(0, "issuer: CN=Lazaret sandbox CA")
		lacks(t, "the handshake", s.sh(curl+"-v https://plain.example.test").Expect(0, "issuer:").Stderr, "Lazaret sandbox CA")
		block, _ := pem.Decode([]byte(s.sh("cat /run/lazaret/tls/ca.pem").Stdout))
		ca, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			t.Fatal(err)
		}
		if !ca.PermittedDNSDomainsCritical || !slices.Equal(ca.PermittedDNSDomains, []string{"api.example.test", "other.example.test"}) {
			t.Errorf("the CA is constrained to %v", ca.PermittedDNSDomains)
		}
	})

	t.Run("the value is in no file, environment, command line or inspect output", func(t *testing.T) {
		s := sb.with(t)
		inside := s.sh(`cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null || true; grep -rah -e Marker -e PRIVATE.KEY /run/lazaret/tls /etc /root /tmp /workspace || true`)
		lacks(t, "the sandbox", inside.Expect(0, placeholder).Stdout, realKey, otherKey, "PRIVATE KEY")
		lacks(t, "podman inspect", s.u.Sh("podman inspect $(podman ps -q)"), realKey, otherKey)
		lacks(t, "the router's environment", s.u.ReadFile(fmt.Sprintf("/proc/%d/environ", routerOf(t).PID)), realKey)
		if found := lab.Processes(realKey); len(found) > 0 {
			t.Errorf("the value is on a command line: %v", found)
		}
		if files := s.u.Sh(`grep -rlsF -D skip "$REAL_KEY" ~ "$XDG_RUNTIME_DIR" || true`); files != "" {
			t.Errorf("the value is in %s", files)
		}
		lacks(t, "check", s.u.Launch("check", "net", "--json").Expect(0).Stdout, realKey)
	})

	lacks(t, "the closing lines", sb.Wait().Expect(0, "could not reach api.example.test:8443").Stderr, realKey)
	if again := u.Inside("net", `printf %s "$KEY"`).Expect(0).Stdout; again != placeholder {
		t.Errorf("the placeholder changed from %q to %q", placeholder, again)
	}
	u.Setenv("REAL_KEY", realKey+"\n")
	result := u.Inside("net", "true").Expect(125, "KEY holds a line break", "REAL_KEY")
	lacks(t, "the error", result.Stderr, strings.TrimPrefix(realKey, "sk-ant-api03-"))
}
