package egress

import (
	"net/url"
	"testing"
)

func TestImagesCanBePulledAndNotPushed(t *testing.T) {
	rules, err := ParseRules([]string{Images})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		method, address string
		want            bool
	}{
		{"HEAD", "//registry-1.docker.io/v2/library/postgres/manifests/17", true},
		{"GET", "//auth.docker.io/token?scope=repository%3Alibrary%2Fpostgres%3Apull", true},
		{"GET", "//westeurope.data.mcr.microsoft.com/blob", true},
		{"POST", "//ghcr.io/v2/me/mine/blobs/uploads/", false},
		{"PUT", "//quay.io/v2/me/mine/manifests/latest", false},
		{"GET", "//another.cloudfront.net/blob", false},
	} {
		parsed, _ := url.Parse(c.address)
		if _, err := rules.Admit(Request{Name: parsed.Host, Method: c.method, URL: parsed}); (err == nil) != c.want {
			t.Errorf("%s %s: %v", c.method, c.address, err)
		}
	}
}
