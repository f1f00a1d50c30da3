package network

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/manifest"
	"lazaret/tests/lab"
)

func TestADownloadOnlyNameTakesNoUpload(t *testing.T) {
	log := new(recorder)
	lab.World.HTTP(t, ":8080", log)
	lab.World.HTTPS(t, ":443", log)
	for _, label := range []string{"www", "open", "api"} {
		lab.DNS.Set(t, label+".example.test", lab.Internet)
	}
	u := lab.New(t, lab.Podman4)
	u.Setenv("REAL_KEY", realKey)
	configure(u, `egress = "listed"`,
		`allow_domains = ["GET www.example.test:8080", "GET *.example.test", "open.example.test"]`,
		`secrets.KEY = { from = "env:REAL_KEY", domains = ["api.example.test"] }`)
	s := start(u)
	const status = curl + `-w '[%{http_code}]' `
	s.sh(status+"-X PUT -d x https://open.example.test/control").Expect(0, "[200]")
	s.sh(status+keyHeader+"-d x https://api.example.test/secret").Expect(0, "[200]")
	if got := log.must(t, "/secret").Header.Get("X-Api-Key"); got != realKey {
		t.Errorf("a secret's domain got the key %q", got)
	}
	for _, site := range []string{"www.example.test:8080", "https://www.example.test"} {
		s.sh(fmt.Sprintf("%[1]s%[2]s/read; %[1]s-I %[2]s/read", status, site)).Expect(0, "served www.example.test", "[200]")
		s.sh(fmt.Sprintf(`head -c 3000000 /dev/zero > /tmp/large
%[1]s-X PUT -d x %[2]s/upload
%[1]s-H Expect: --data-binary @/tmp/large %[2]s/upload
%[1]s-X GET -d x %[2]s/upload
%[1]s%[2]s/read --next -w '[%%{http_code} second]' -X DELETE %[2]s/upload`, status, site)).
			Expect(0, "takes no PUT", "takes no POST", "takes no GET with a body", "[403]", "[403 second]")
	}
	log.never(t, "/upload")
	u.Launch("log").Expect(0, "www.example.test:8080", "it is download-only, and takes no PUT")

	// What the approver does when the user allows a name from its list of refusals.
	run := u.Runtime + "/lazaret"
	_, err := clientkeeper.Call(run, manifest.List(run)[0].ID, clientkeeper.Request{Allow: "www.example.test"})
	must(t, err)
	s.sh(status+"-X PUT -d x https://www.example.test/allowed").Expect(0, "[200]")
	s.sh(status+"-X PUT -d x www.example.test:8080/upload").Expect(0, "[403]")
	s.Wait().Expect(0, `to allow, add under [profiles.net]: allow_domains = ["...", "PUT www.example.test:8080/upload"`)
}

func TestTheHostsCertificatesAreTrustedInside(t *testing.T) {
	lab.World.HTTPS(t, ":443", lab.Text("hello"))
	lab.DNS.Set(t, "www.example.test", lab.Internet)
	u := lab.New(t, lab.Podman4)
	u.Config("[profiles.net]\nimage = \"" + lab.BaseImage + "\"\n")
	const fetch = curl + `https://www.example.test
python3 -c 'import urllib.request as r; print(r.urlopen("https://www.example.test").read().decode(), "python")'`
	u.Inside("net", fetch+"\n! env -u SSL_CERT_FILE -u CURL_CA_BUNDLE "+curl+"https://www.example.test").
		Expect(0, "hellohello python", "certificate")

	// The host trusts a server's own certificate through SSL_CERT_FILE, in a file that also holds its key.
	private := &httptest.Server{Listener: lab.World.Listen(t, ":8443"), Config: &http.Server{Handler: lab.Text("private")}}
	private.StartTLS()
	defer private.Close()
	lab.DNS.Set(t, "example.com", lab.Internet)
	u.Setenv("SSL_CERT_FILE", u.WriteFile("~/company.pem", string(slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("a key")}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: private.Certificate().Raw})))))
	u.Inside("net", curl+"https://example.com:8443; "+fetch+"\n! grep -r PRIVATE /run/lazaret/tls").
		Expect(0, "privatehellohello python")
}
