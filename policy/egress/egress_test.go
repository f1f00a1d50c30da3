package egress_test

import (
	"flag"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"lazaret/policy/egress"
	"lazaret/tests/egressmodel"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line overrides it
	os.Exit(m.Run())
}

func TestAddressesMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		config := egressmodel.Config(t)
		policy, err := egress.New(config)
		if err != nil {
			t.Fatal(err)
		}
		check := func(what string, addresses egress.Addresses, model func(egress.Config, netip.Addr) bool) {
			ranges := addresses.Ranges()
			for i := 1; i < len(ranges); i++ {
				if before := ranges[i-1].Last; !before.Less(ranges[i].First) || before.Next() == ranges[i].First {
					t.Fatalf("%s: ranges %v and %v touch", what, ranges[i-1], ranges[i])
				}
			}
			for _, addr := range egressmodel.Probes() {
				want := model(config, addr)
				inRange := slices.ContainsFunc(ranges, func(r egress.Range) bool { return !addr.Less(r.First) && !r.Last.Less(addr) })
				mapped := addresses.Allows(netip.AddrFrom16(addr.As16()))
				if got := addresses.Allows(addr); got != want || inRange != want || mapped != want {
					t.Fatalf("%s %s: allowed %v, in a range %v, as IPv6 %v; the model says %v", what, addr, got, inRange, mapped, want)
				}
			}
		}
		check("direct", policy.Direct, egressmodel.Direct)
		check("by name", policy.ByName, egressmodel.ByName)
	})
}

func TestDomainsMatchTheModel(t *testing.T) {
	labels := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "ab"}), 1, 3)
	rapid.Check(t, func(t *rapid.T) {
		rule, name := labels.Draw(t, "rule"), labels.Draw(t, "name")
		wildcard, suffix := rapid.Bool().Draw(t, "wildcard"), rapid.SampledFrom([]string{"", ":22", ":443"}).Draw(t, "suffix")
		text, sameName := strings.Join(rule, ".")+suffix, slices.Equal(rule, name)
		if wildcard {
			text, sameName = "*."+text, len(name) > len(rule) && slices.Equal(rule, name[len(name)-len(rule):])
		}
		for mode, otherwise := range map[string]egress.Verdict{
			egress.Default: egress.Allow, egress.Listed: egress.Deny, egress.Ask: egress.AskFirst, egress.None: egress.Deny,
		} {
			policy, err := egress.New(egress.Config{Mode: mode, Domains: []string{text}})
			if err != nil {
				t.Fatal(err)
			}
			want := func(listed bool) egress.Verdict {
				if listed && mode != egress.None {
					return egress.Allow
				}
				return otherwise
			}
			if got := policy.Lookup(strings.Join(name, ".")); got != want(sameName) {
				t.Fatalf("%s, %s: lookup of %v gives %v", mode, text, name, got)
			}
			for _, port := range []uint16{22, 80, 443, 8080} {
				samePort := slices.Contains(map[string][]uint16{"": {80, 443}, ":22": {22}, ":443": {443}}[suffix], port)
				if got := policy.Connect(strings.Join(name, "."), port); got != want(sameName && samePort) {
					t.Fatalf("%s, %s: connection to %v port %d gives %v", mode, text, name, port, got)
				}
			}
		}
	})
}

var prefixCases = map[string]string{
	"10.0.0.0/8": "10.0.0.0/8", "192.0.2.1": "192.0.2.1/32", "2001:DB8::1": "2001:db8::1/128", "::/0": "::/0",
	"10.0.0.0/33": "from 0 to 32", "10.1.2.3/8": "write 10.0.0.0/8", "10.0.0.0/": "prefix length", "10.1": "not an address",
	"010.0.0.1": "not an address", "": "not an address", "example.com": "allow_domains", "fe80::1%eth0": "interface",
	"::ffff:10.0.0.1": "write it as 10.0.0.1", "192.0.2.1:80": "not an address",
}

var domainCases = map[string]string{
	"Example.COM.": "example.com", "*.example.com:8443": "*.example.com:8443", "_srv.x-1.test": "_srv.x-1.test", "wiki": "wiki",
	"": "each part", "a..b": "each part", "*": `egress = "default"`, "a.*.com": "wildcard", "*example.com": "wildcard",
	".example.com": "wildcard", "https://example.com": "no scheme", "example.com/x": "no scheme", "example.com:0": "port",
	"example.com:65536": "port", "example.com:": "port", "192.0.2.1": "allow_egress", "192.0.2.1:80": "allow_egress",
	"[::1]:80": "allow_egress", "10.0.0.0/8": "allow_egress", "127.1": "allow_egress", "0x7f000001": "allow_egress",
	"bücher.test": "xn--", "\u212aey.test": "xn--", "a b.test": "only letters", "-o.test": "only letters", "a\x1bb": "only letters",
	"app.localhost": "sandbox itself", strings.Repeat("a", 64): "each part", strings.Repeat("a.", 127) + "a": "longer",
}

func TestParsing(t *testing.T) {
	check := func(text, want, parsed string, err error) {
		if err == nil && parsed != want || err != nil && (want == text || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q gives %q, %v; want %q", text, parsed, err, want)
		}
	}
	for text, want := range prefixCases {
		prefix, err := egress.ParsePrefix(text)
		check(text, want, prefix.String(), err)
	}
	for text, want := range domainCases {
		domain, err := egress.ParseDomain(text)
		check(text, want, domain.String(), err)
	}
}

func TestWarnings(t *testing.T) {
	list := func(texts ...string) (prefixes []netip.Prefix) {
		for _, text := range texts {
			prefixes = append(prefixes, netip.MustParsePrefix(text))
		}
		return prefixes
	}
	got := egress.Warnings(list("0.0.0.0/0", "10.0.0.0/8", "10.0.0.0/8", "10.1.0.0/16", "127.0.0.1/32"), list("10.0.0.0/8"))
	if len(got) != 2 || !strings.Contains(got[0], "a tie denies") || !strings.Contains(got[1], "127.0.0.1/32 has no effect") {
		t.Errorf("got %q", got)
	}
}

func FuzzParseDomain(f *testing.F) {
	for text := range domainCases {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		domain, err := egress.ParseDomain(text)
		if err != nil {
			return
		}
		if again, err := egress.ParseDomain(domain.String()); err != nil || again != domain {
			t.Fatalf("%q reads as %v, and that as %v, %v", text, domain, again, err)
		}
		if _, err := netip.ParseAddr(domain.Name); err == nil || strings.ContainsFunc(domain.Name, func(r rune) bool { return r <= ' ' || r > 'z' }) {
			t.Fatalf("%q passed as a name", domain.Name)
		}
	})
}

func FuzzParsePrefix(f *testing.F) {
	for text := range prefixCases {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if prefix, err := egress.ParsePrefix(text); err == nil && (!prefix.IsValid() || prefix != prefix.Masked() || prefix.Addr().Is4In6()) {
			t.Fatalf("%q reads as %v", text, prefix)
		}
	})
}
