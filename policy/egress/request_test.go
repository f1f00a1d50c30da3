package egress_test

import (
	"fmt"
	"net/textproto"
	"net/url"
	"strings"
	"testing"

	"lazaret/policy/egress"
)

func packets(lines ...string) (body string) {
	for _, line := range lines {
		body += fmt.Sprintf("%04x%s\n", len(line)+5, line)
	}
	return body + "0000"
}

const fetchType = "Content-Type: application/x-git-upload-pack-request"

var requestCases = []struct{ line, header, body, refusal string }{
	{"GET a.test/x?y=z", "", "", ""},
	{"HEAD a.test/x", "", "", ""},
	{"GET a.test/x", "", "data", "GET with a body"},
	{"get a.test/x", "", "", "no get"},
	{"PUT a.test/x", "", "data", "no PUT"},
	{"DELETE a.test/x", "", "", "no DELETE"},
	{"OPTIONS a.test/x", "", "", "no OPTIONS"},
	{"POST a.test/x", "", "{}", "no POST"},
	{"GET a.test/x", "Upgrade: WebSocket", "", "WebSocket"},
	{"GET a.test/x", "X-HTTP-Method-Override: DELETE", "", "overrides"},
	{"GET a.test/x", "X_Method_Override: DELETE", "", "overrides"},
	{"GET a.test/x?_method=DELETE", "", "", "overrides"},
	{"GET a.test/x?y=z;%5Fmethod=DELETE", "", "", "overrides"},
	{"GET a.test/x?_method=DELETE" + strings.Repeat("&", 10_000), "", "", "overrides"},

	{"GET a.test/r/info/refs?service=git-upload-pack", "", "", ""},
	{"GET a.test/r/info/refs?service=git-receive-pack", "", "", "git push"},
	{"GET a.test/r/info/refs?service=git-upload-pack&service=git-receive-pack", "", "", "git push"},
	{"POST a.test/r/git-receive-pack", fetchType, packets("done"), "no POST"},
	{"POST a.test/My%20Team/r.git/git-upload-pack", fetchType, packets("command=fetch") + "0001" + packets("want 1", "done"), ""},
	{"POST a.test/r/git-upload-pack", fetchType, "0000", ""},
	{"POST a.test/r/git-upload-pack", "", packets("done"), "no POST"},
	{"PUT a.test/r/git-upload-pack", fetchType, packets("done"), "no PUT"},
	{"POST a.test/r/git-upload-pack", fetchType, "a file", "only a fetch"},
	{"POST a.test/r/git-upload-pack", fetchType, packets("want 1") + "PACK", "only a fetch"},
	{"POST a.test/r/git-upload-pack", fetchType, packets("a line of a file"), "only a fetch"},
	{"POST a.test/r/git-upload-pack", fetchType, "0010want", "only a fetch"},
	{"POST a.test/upload?/git-upload-pack", fetchType, "0000", "no POST"},
	{"POST a.test/upload;/git-upload-pack", fetchType, "0000", "no POST"},
	{"POST a.test/upload%3f/git-upload-pack", fetchType, "0000", "no POST"},
	{"POST a.test/r/../git-upload-pack", fetchType, "0000", "no POST"},

	{"POST a.test/r.git/info/lfs/objects/batch", "", `{"operation": "download"}`, ""},
	{"POST a.test/r.git/info/lfs/objects/batch", "", `{"operation": "upload"}`, "LFS upload"},
	{"POST a.test/r.git/info/lfs/objects/batch", "", `{"operation": "upload", "Operation": "download"}`, "LFS upload"},
	{"POST a.test/r.git/info/lfs/objects/batch", "", `{"operation": "upload", "operation": "download"}`, "LFS upload"},
	{"POST a.test/r.git/info/lfs/objects/batch", "", `{"objects": []}`, "LFS upload"},
	{"POST registry.npmjs.org/-/npm/v1/security/advisories/bulk", "", `{"toy": ["1.0.0"]}`, ""},
	{"POST registry.yarnpkg.com/-/npm/v1/security/audits/quick", "", `{}`, ""},
	{"POST a.test/-/npm/v1/security/audits/quick", "", `{}`, "no POST"},
	{"POST registry.npmjs.org/toy/-/npm/v1/security/audits/quick", "", `{}`, "no POST"},
	{"GET a.test/x?" + strings.Repeat("y", 2<<10), "", "", ""},
	{"GET a.test/x?" + strings.Repeat("y", 3<<10), "", "", "no URL longer"},
	{"GET a.test/x", "X-Data: " + strings.Repeat("y", 4<<10), "", "no headers longer"},
	{"POST registry.npmjs.org/-/npm/v1/security/audits", "", `null`, "JSON object"},
	{"POST registry.npmjs.org/-/npm/v1/security/audits", "", `{} and a file`, "JSON object"},
	{"POST api.osv.dev/v1/querybatch", "", `{}`, ""},
	{"POST a.test/v1/querybatch", "", `{}`, "no POST"},

	{"GET storage.googleapis.com/proxy-golang-org-prod/a:b.zip?Signature=x", "", "", ""},
	{"GET storage.googleapis.com/other/a.zip", "", "", "no GET of /"},
	{"GET storage.googleapis.com/proxy-golang-org-prod/%2e%2e/other/a.zip", "", "", "no GET of /"},
}

func judge(t testing.TB, domains []string, line, header, body string) error {
	policy, err := egress.New(egress.Config{Mode: egress.Listed, Domains: domains})
	if err != nil {
		t.Fatal(err)
	}
	method, address, _ := strings.Cut(line, " ")
	target, err := url.Parse("https://" + address)
	if err != nil {
		t.Fatal(err)
	}
	request := egress.Request{
		Name: target.Host, Method: method, URL: target, Header: textproto.MIMEHeader{}, HasBody: body != "",
	}
	if key, value, found := strings.Cut(header, ": "); found {
		request.Header.Set(key, value)
	}
	check, err := policy.RefuseUpload(request)
	if check != nil {
		return check(strings.NewReader(body))
	}
	return err
}

func TestOnlyRequestsThatReadPass(t *testing.T) {
	for _, c := range requestCases {
		err := judge(t, []string{egress.Packages}, c.line, c.header, c.body)
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	if err := judge(t, []string{egress.Packages, "GET *.googleapis.com"}, "GET storage.googleapis.com/other", "", ""); err != nil {
		t.Errorf("a listed storage service is refused: %v", err)
	}
}

func FuzzFetchBody(f *testing.F) {
	for _, c := range requestCases {
		f.Add(c.body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		const line = "POST a.test/r/git-upload-pack"
		if judge(t, nil, line, fetchType, body) == nil && judge(t, nil, line, fetchType, body+"PACK") == nil {
			t.Fatalf("a pack may follow %q", body)
		}
	})
}
