package browser

import (
	"net/url"
	"strings"
	"testing"

	"lazaret/internal/escape"
)

var ports = map[string]uint16{
	"https://example.com/": 0,
	"https://example.com/a?redirect_uri=http%3A%2F%2Flocalhost%3A1455%2Fcb":                   1455,
	"https://example.com/a?a=http://127.0.0.1:2000/&redirect_uri=http://[::1]:3000/":          3000,
	"https://example.com/a?callback=http://127.0.0.1:2000/":                                   2000,
	"https://example.com/a?next=" + url.QueryEscape("/b?redirect_uri=http://localhost:4000/"): 4000,
	"HTTP://LOCALHOST:5173/":                                  5173,
	"https://example.com/a?redirect_uri=http://localhost:22/": 0,
	"https://example.com/a?redirect_uri=http://localhost.example.com:2000/&b=http://localhost:70000/": 0,
}

func TestParse(t *testing.T) {
	for raw, port := range ports {
		if link, err := Parse(raw); err != nil || link.Port != port || link.URL != raw {
			t.Errorf("%s: %+v, %v", raw, link, err)
		}
	}
	for _, raw := range []string{
		"", "example.com", "file:///etc/passwd", "javascript:alert(1)", "http:example.com", "http:///x", "-http://example.com",
		"https://example.com@other.test/", `https://example.com\.other.test/`, "https://exämple.com/", "https://ex%C3%A4mple.com/",
		"https://example.com/a b", "https://example.com/\n", "https://$(x)/", "https://example.com/" + strings.Repeat("a", MaxLength),
	} {
		if link, err := Parse(raw); err == nil {
			t.Errorf("%.50q: %+v", raw, link)
		}
	}
}

func FuzzParse(f *testing.F) {
	for raw := range ports {
		f.Add(raw)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		link, err := Parse(raw)
		if err != nil {
			return
		}
		lower := strings.ToLower(raw)
		rest, web := strings.CutPrefix(strings.Replace(lower, "https", "http", 1), "http://"+link.Site)
		if !strings.HasPrefix(lower, "https") {
			rest, web = strings.CutPrefix(lower, "http://"+link.Site)
		}
		if !web || rest != "" && !strings.ContainsAny(rest[:1], "/?#") || escape.Text(raw) != raw || link.Port != 0 && link.Port < minPort {
			t.Errorf("%q: %+v", raw, link)
		}
	})
}
