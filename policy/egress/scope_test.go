package egress_test

import (
	"encoding/base64"
	"net/netip"
	"net/textproto"
	"net/url"
	"path"
	"strings"
	"testing"

	"lazaret/policy/egress"
)

// request reads "METHOD /path", and headers as "Name: value".
func request(t testing.TB, line string, headers ...string) egress.Request {
	method, target, _ := strings.Cut(line, " ")
	u, err := url.ParseRequestURI(target)
	if err != nil {
		t.Fatal(err)
	}
	egress.Normalize(u)
	r := egress.Request{Name: "a.test", Port: 443, Method: method, URL: u, Header: textproto.MIMEHeader{}}
	for _, header := range headers {
		if key, value, found := strings.Cut(header, ": "); found {
			r.Header.Add(key, value)
		}
	}
	return r
}

var scopes = []string{"GET a.test/repos/acme/*", "POST a.test/v1/messages", "DELETE a.test:8443", "PUT b.test"}

var scopeCases = []struct {
	line, header string
	admitted     bool
}{
	{"GET /repos/acme/shop?page=2", "", true},
	{"HEAD /repos/acme/", "", true},
	{"GET /repos/other/../%61cme/./a%2fb..c", "", true},
	{"POST /v1/messages?beta=true", "", true},
	{"GET /v1/messages", "Upgrade: websocket", true},

	{"GET /repos/acme", "", false},
	{"GET /repos/acmecorp/x", "", false},
	{"GET /repos/ACME/x", "", false},
	{"GET /repos/acme%2fx", "", false},
	{"GET //repos/acme/x", "", false},
	{"GET /repos/acme/../other", "", false},
	{"GET /repos/acme/%2e%2E/other", "", false},
	{"GET /repos/acme/..%2fother", "", false},
	{"GET /repos/acme/x%2f..%2f..%2fother", "", false},
	{"GET /repos/acme/%252e%252e/other", "", false},
	{"GET /repos/acme/%25%32%65%25%32%65/other", "", false},
	{"GET /repos/acme/..;/other", "", false},
	{`GET /repos/acme/..\other`, "", false},
	{"GET /repos/acme/%c0%ae%c0%ae/other", "", false},
	{"GET /repos/acme/x%00", "", false},
	{"GET /repos/acme/x", "X-Original-URL: /other", false},
	{"GET /repos/acme/x", "Upgrade: websocket", false},
	{"DELETE /repos/acme/x", "", false},
	{"PUT /repos/acme/x", "", false},
	{"GET /v1/messages", "", false},
	{"POST /v1/messages/batches", "", false},
	{"POST /v1/messages?$httpMethod=DELETE", "", false},
}

func TestARuleTakesOneMethodAndPath(t *testing.T) {
	rules, err := egress.ParseRules(scopes)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range scopeCases {
		r := request(t, c.line, c.header)
		if _, err := rules.Admit(r); (err == nil) != c.admitted {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestTheSuggestedRuleIsTheNarrowest(t *testing.T) {
	for line, want := range map[string]string{
		"PUT /a/b?c": "PUT a.test/a/b", "HEAD /a": "GET a.test/a", "POST /a*": "POST a.test",
		"PROPFIND /a": "", "GET /a?_method=PUT": "",
	} {
		if got := egress.RuleFor(request(t, line)); got != want {
			t.Errorf("%s: got %q", line, got)
		}
	}
}

// FuzzPath lets a lenient server decode what a rule has taken, again and again.
func FuzzPath(f *testing.F) {
	for _, c := range scopeCases {
		f.Add(strings.Fields(c.line)[1])
	}
	rules, _ := egress.ParseRules(scopes)
	f.Fuzz(func(t *testing.T, target string) {
		_, _ = egress.ParseDomainRule("GET a.test" + target)
		if _, err := url.ParseRequestURI(target); err != nil {
			return
		}
		r := request(t, "GET "+target)
		if _, err := rules.Admit(r); err != nil {
			return
		}
		seen := r.URL.EscapedPath()
		for range 2 {
			if decoded, err := url.PathUnescape(seen); err == nil {
				seen = strings.ReplaceAll(decoded, `\`, "/")
			}
			if !strings.HasPrefix(path.Clean(seen)+"/", "/repos/acme/") {
				t.Fatalf("%q leads to %q", target, seen)
			}
		}
	})
}

func TestOnlyOurCredentialMayBeShown(t *testing.T) {
	basic := func(text string) string {
		return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(text))
	}
	for _, c := range []struct {
		line     string
		headers  []string
		admitted bool
	}{
		{"POST /", []string{"Authorization: Bearer OURS"}, true},
		{"POST /", []string{"X-Api-Key: OURS", "Authorization: "}, true},
		{"POST /", []string{basic("user:OURS")}, true},
		{"POST /", []string{basic("OURS:")}, true},
		{"POST /", []string{"Private-Token: OURS"}, true},
		{"GET /", nil, true},

		{"POST /", nil, false},
		{"GET /", []string{"Upgrade: websocket"}, false},
		{"GET /", []string{"Authorization: Bearer theirs"}, false},
		{"POST /", []string{"Authorization: Bearer OURS", "Authorization: Bearer theirs"}, false},
		{"POST /", []string{"Authorization: Bearer theirs OURS"}, false},
		{"POST /", []string{"Authorization: Bearer OURS", "X-Goog-Api-Key: theirs"}, false},
		{"POST /", []string{"X-Note: OURS", "x_api_key: theirs"}, false},
		{"POST /", []string{basic("OURS:theirs")}, false},
		{"POST /?a=b;%6bey=theirs", []string{"X-Api-Key: OURS"}, false},
		{"GET /", []string{"X-Api-Key: OURS", "Sec-WebSocket-Protocol: openai-insecure-api-key.theirs"}, false},
	} {
		err := egress.RefuseForeign(request(t, c.line, c.headers...), func(word string) bool { return word == "OURS" })
		if (err == nil) != c.admitted {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAPublicLANIsDeniedUnlessItIsAllowed(t *testing.T) {
	prefixes := func(texts ...string) (all []netip.Prefix) {
		for _, text := range texts {
			all = append(all, netip.MustParsePrefix(text))
		}
		return all
	}
	policy, err := egress.New(egress.Config{
		Mode: egress.Default, DefaultAllow: prefixes("0.0.0.0/0", "::/0"),
		Allow:  prefixes("2001:db8:2::/48", "2001:db8:1::7/128"),
		OnLink: prefixes("2001:db8:1::/64", "2001:db8:2::/64", "203.0.113.0/24", "192.168.1.0/24"),
	})
	if err != nil {
		t.Fatal(err)
	}
	for addr, want := range map[string]bool{
		"2001:db8:1::1": false, "203.0.113.9": false, "2001:db8:1::7": true, "2001:db8:2::1": true,
		"2001:db8:3::1": true, "192.168.1.9": true, // default_deny decides on the private ranges
	} {
		if got := policy.Direct.Allows(netip.MustParseAddr(addr)); got != want {
			t.Errorf("%s: %v", addr, got)
		}
	}
}
