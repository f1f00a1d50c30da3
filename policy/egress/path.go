package egress

import (
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

var (
	escapes = regexp.MustCompile(`%[0-9a-fA-F]{2}`)
	// hiddenDots finds what some server would take for a dot segment: after a backslash, before a parameter or a
	// space, or escaped any number of times.
	hiddenDots = regexp.MustCompile(`(?i)(/|\\|%(25)*(2f|5c))(\.|%(25)*2e){1,2}($|[/\\;%])`)
	// hiddenBytes finds the escapes that end a path early, or are a dot or a slash in overlong or wide UTF-8.
	hiddenBytes = regexp.MustCompile(`(?i)%(25)*([01][0-9a-f]|c0|c1|e0%80|ef%bc%8[ef]|u)`)
)

const unreserved = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~"

// Normalize gives a URL's path the one form that RFC 3986 has for it: no dot segments, and no needless escapes.
// A request is judged in that form, and must be passed on in it.
func Normalize(u *url.URL) {
	escaped := normalPath(u.EscapedPath())
	if path, err := url.PathUnescape(escaped); err == nil {
		u.Path, u.RawPath = path, escaped
	}
}

func normalPath(escaped string) string {
	if !strings.HasPrefix(escaped, "/") {
		return escaped
	}
	escaped = escapes.ReplaceAllStringFunc(escaped, func(escape string) string {
		code, _ := strconv.ParseUint(escape[1:], 16, 8)
		if strings.IndexByte(unreserved, byte(code)) >= 0 {
			return string(rune(code))
		}
		return escape
	})
	var kept []string
	segments := strings.Split(escaped[1:], "/")
	for i, segment := range segments {
		if segment != "." && segment != ".." {
			kept = append(kept, segment)
			continue
		}
		if segment == ".." && len(kept) > 0 {
			kept = kept[:len(kept)-1]
		}
		if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	return "/" + strings.Join(kept, "/")
}

// isAmbiguous reports whether servers could disagree on where a path leads.
func isAmbiguous(escaped string) bool {
	return hiddenDots.MatchString(escaped) || hiddenBytes.MatchString(escaped)
}

func upperEscapes(escaped string) string {
	return escapes.ReplaceAllStringFunc(escaped, strings.ToUpper)
}

// parsePath returns the path of a rule in the form that hasPath compares.
func parsePath(text string) (string, error) {
	start, _ := strings.CutSuffix(text, "*")
	u, err := url.ParseRequestURI(start)
	switch {
	case strings.Contains(start, "*"):
		return "", fmt.Errorf("%q has a * before its end; only the end of a path can be left open", text)
	case err != nil || strings.ContainsAny(start, "?#") || isAmbiguous(u.EscapedPath()):
		return "", fmt.Errorf("%q is not a plain path; write it as in a URL, with no query and no dot segments", text)
	}
	return upperEscapes(normalPath(u.EscapedPath())) + text[len(start):], nil
}

func hasPath(pattern string, u *url.URL) bool {
	if pattern == "" {
		return true
	}
	path := upperEscapes(u.EscapedPath())
	if start, open := strings.CutSuffix(pattern, "*"); open {
		return strings.HasPrefix(path, start) && !isAmbiguous(path)
	}
	return path == pattern
}
