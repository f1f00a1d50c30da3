package egress

import (
	"slices"
	"strings"
	"testing"
)

func TestDownloadsTakeNoUploadAndNoWildcard(t *testing.T) {
	rules, err := ParseRules([]string{Downloads})
	if err != nil || len(rules) == 0 {
		t.Fatal(err)
	}
	for _, rule := range rules {
		isShared := slices.Contains([]string{"storage.googleapis.com", "api.github.com"}, rule.Domain.Name)
		if !rule.DownloadOnly || strings.Contains(rule.Domain.String(), "*") || isShared && rule.Path == "" {
			t.Errorf("it has %s", rule)
		}
	}
}

func TestWhichSetUpsGetDownloads(t *testing.T) {
	for _, c := range []struct {
		mode, domain string
		want         bool
	}{{Ask, "a.test", true}, {Listed, Packages, true}, {Listed, "a.test", false}, {None, Packages, false}, {Default, Packages, false}} {
		if got := ForInstalling(c.mode, []string{c.domain}); slices.Contains(got, Downloads) != c.want {
			t.Errorf("%+v: %q", c, got)
		}
	}
}
