package egress_test

import (
	"net/netip"
	"strings"
	"testing"

	"lazaret/policy/egress"
)

func TestParsingRules(t *testing.T) {
	for text, want := range map[string]string{
		"GET Example.com": "GET example.com", "get  *.example.com:8443": "GET *.example.com:8443",
		"@packages": "@packages", "GET @packages": "@packages", "example.com": "example.com",
		"post example.com": "POST example.com", "GET example.com:8443/%41%2f/*": "GET example.com:8443/A%2F/*",
	} {
		if rule, err := egress.ParseDomainRule(text); err != nil || rule.String() != want {
			t.Errorf("%q gives %v, %v; want %q", text, rule, err, want)
		}
	}
	for text, want := range map[string]string{
		"FETCH example.com": "not a method", "GET,HEAD example.com": "not a method", "@npm": "there is only",
		"example.com/a": "no method", "GET example.com/*/a": "before its end", "GET example.com/a?b": "plain path",
		"GET example.com/a/../b": "plain path", "POST @packages": "for downloads",
		"GET https://example.com": "no scheme", "GET ": "only letters", "GET a b": "only letters", "": "each part",
		"GET 10.0.0.1": "allow_egress",
	} {
		if rule, err := egress.ParseDomainRule(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, %v; want an error with %q", text, rule, err, want)
		}
	}
	for text, want := range map[string]string{
		"10.1.2.3:5432": "10.1.2.3:5432", "[2001:DB8::1]:443": "[2001:db8::1]:443", "10.0.0.0/8": "10.0.0.0/8",
		"2001:db8::1:443": "2001:db8::1:443/128", "10.1.2.3/32:1": "10.1.2.3:1",
	} {
		if rule, err := egress.ParseAddressRule(text); err != nil || rule.String() != want {
			t.Errorf("%q gives %v, %v; want %q", text, rule, err, want)
		}
	}
	for text, want := range map[string]string{
		"10.1.2.3:0": "bad port", "10.1.2.3:65536": "bad port", "10.1.2.3:": "bad port", "10.1.2.3:80-90": "bad port",
		"10.0.0.0/8:80": "one address", "db.test:5432": "allow_domains", "[::1]": "not an address",
		"[::ffff:10.0.0.1]:80": "write it as", "[fe80::1%eth0]:80": "interface", "http://10.1.2.3": "not an address",
	} {
		if rule, err := egress.ParseAddressRule(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, %v; want an error with %q", text, rule, err, want)
		}
	}
}

func TestAnOrdinaryEntryWinsOverADownloadOnlyOne(t *testing.T) {
	domains := []string{"@packages", "GET *.example.com", "api.example.com", "GET git.test:8443", "pypi.org:443"}
	for _, c := range []struct {
		mode, name   string
		port         uint16
		verdict      egress.Verdict
		downloadOnly bool
	}{
		{egress.Listed, "registry.npmjs.org", 443, egress.Allow, true},
		{egress.Listed, "registry.npmjs.org", 22, egress.Deny, false},
		{egress.Ask, "www.example.com", 80, egress.Allow, true},
		{egress.Ask, "api.example.com", 443, egress.Allow, false},
		{egress.Ask, "git.test", 8443, egress.Allow, true},
		{egress.Ask, "git.test", 443, egress.AskFirst, false},
		{egress.Listed, "pypi.org", 443, egress.Allow, false},
		{egress.Listed, "pypi.org", 80, egress.Allow, true},
		{egress.Default, "registry.npmjs.org", 443, egress.Allow, false},
		{egress.None, "registry.npmjs.org", 443, egress.Deny, false},
	} {
		policy, err := egress.New(egress.Config{Mode: c.mode, Domains: domains})
		if err != nil {
			t.Fatal(err)
		}
		verdict, downloadOnly := policy.Connect(c.name, c.port), policy.DownloadOnly(c.name, c.port)
		if verdict != c.verdict || downloadOnly != c.downloadOnly {
			t.Errorf("%+v: got %v, %v", c, verdict, downloadOnly)
		}
		if c.verdict == egress.Allow && policy.Lookup(c.name) != egress.Allow {
			t.Errorf("%+v: the name cannot be looked up", c)
		}
	}
}

func TestAPortOpensNothingElse(t *testing.T) {
	var rules []egress.AddressRule
	for _, text := range []string{"10.1.2.3:5432", "10.9.9.9:80", "127.0.0.1:80", "[fe80::1]:80", "192.0.2.7:22"} {
		rule, err := egress.ParseAddressRule(text)
		if err != nil {
			t.Fatal(err)
		}
		rules = append(rules, rule)
	}
	config := egress.Config{
		Mode: egress.Listed, Host: []netip.Addr{netip.MustParseAddr("192.0.2.7")},
		DefaultDeny: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("10.9.9.9/32")},
	}
	config.Allow, config.AllowPorts = egress.SplitAddressRules(rules)
	policy, err := egress.New(config)
	if err != nil {
		t.Fatal(err)
	}
	for to, want := range map[string]bool{
		"10.1.2.3:5432": true, "[::ffff:10.1.2.3]:5432": true, "192.0.2.7:22": true, "192.0.2.7:23": false,
		"10.1.2.3:5433": false, "10.1.2.4:5432": false, "10.9.9.9:80": false, "127.0.0.1:80": false, "[fe80::1]:80": false,
	} {
		if got := policy.Reaches(netip.MustParseAddrPort(to)); got != want {
			t.Errorf("%s: %v", to, got)
		}
	}
	warnings := egress.PortWarnings(config.AllowPorts, config.DefaultDeny)
	if len(warnings) != 3 || !strings.Contains(warnings[1], `host_ports = ["80"]`) {
		t.Errorf("warnings: %q", warnings)
	}
}
