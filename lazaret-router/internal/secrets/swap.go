package secrets

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"lazaret/policy/egress"
)

type secret struct {
	placeholder, value string
	rules              egress.Rules

	login   string       // the name of a login, whose value the keeper has
	refresh egress.Rules // its token endpoint
}

// isShownBy reports whether a word stands for the secret.
func (s secret) isShownBy(word string) bool {
	if s.login != "" {
		return strings.HasSuffix(word, s.placeholder) && !strings.Contains(word, " ")
	}
	return word == s.placeholder
}

// knownStart returns as much of the value as the placeholder gives away.
func (s secret) knownStart() string {
	n := 0
	for n < min(len(s.value), len(s.placeholder)) && s.value[n] == s.placeholder[n] {
		n++
	}
	return s.value[:n]
}

// swap puts the values of secrets in place of their placeholders. It returns what must not come back in a response:
// the values, and each Basic credential that now holds one.
func swap(header http.Header, secrets []secret) (hidden []string) {
	replace := func(text string) string {
		for _, s := range secrets {
			text = strings.ReplaceAll(text, s.placeholder, s.value)
		}
		return text
	}
	for key, values := range header {
		for i, value := range values {
			values[i] = replace(value)
			scheme, encoded, _ := strings.Cut(value, " ")
			if key != "Authorization" || !strings.EqualFold(scheme, "Basic") {
				continue
			}
			plain, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
			if swapped := replace(string(plain)); err == nil && swapped != string(plain) {
				encoded = base64.StdEncoding.EncodeToString([]byte(swapped))
				values[i], hidden = scheme+" "+encoded, append(hidden, encoded)
			}
		}
	}
	for _, s := range secrets {
		hidden = append(hidden, s.value)
	}
	return slices.DeleteFunc(hidden, func(text string) bool { return len(text) < minMasked })
}

func maskHeader(header http.Header, hidden []string) {
	for _, values := range header {
		for i := range values {
			for _, text := range hidden {
				values[i] = strings.ReplaceAll(values[i], text, strings.Repeat("*", len(text)))
			}
		}
	}
}

// maskedWriter masks the headers of interim responses, which ReverseProxy does not show to ModifyResponse.
type maskedWriter struct {
	http.ResponseWriter
	hidden *[]string
}

func (w maskedWriter) WriteHeader(status int) {
	maskHeader(w.Header(), *w.hidden)
	if _, given := w.Header()["Content-Type"]; !given {
		w.Header()["Content-Type"] = nil // or net/http would guess one
	}
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap lets ReverseProxy flush and hijack.
func (w maskedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
