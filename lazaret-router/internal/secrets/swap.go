package secrets

import (
	"bytes"
	"encoding/base64"
	"io"
	"net/http"
	"slices"
	"strings"

	"lazaret/policy/egress"
)

type secret struct {
	placeholder, value string
	domains            egress.Domains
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

// masker overwrites hidden texts in a stream, and keeps its length. It holds back only an end that could be the start
// of one, so events and lines pass as they arrive.
type masker struct {
	io.ReadCloser
	hidden  []string
	pending []byte // read, and not yet returned
	settled int    // how much of pending no later byte can change
	err     error
}

func (m *masker) Read(p []byte) (int, error) {
	for m.settled == 0 && m.err == nil && len(p) > 0 {
		var n int
		n, m.err = m.ReadCloser.Read(p)
		m.pending = append(m.pending, p[:n]...)
		m.mask()
	}
	n := copy(p, m.pending[:m.settled])
	m.pending, m.settled = slices.Delete(m.pending, 0, n), m.settled-n
	if len(m.pending) > 0 {
		return n, nil
	}
	return n, m.err
}

func (m *masker) mask() {
	m.settled = len(m.pending)
	for _, text := range m.hidden {
		for rest := m.pending; ; {
			at := bytes.Index(rest, []byte(text))
			if at < 0 {
				break
			}
			rest = rest[at+copy(rest[at:], strings.Repeat("*", len(text))):]
		}
	}
	if m.err != nil {
		return
	}
	for _, text := range m.hidden {
		for start := max(len(m.pending)-len(text)+1, 0); start < m.settled; start++ {
			if end := m.pending[start:]; string(end) == text[:len(end)] {
				m.settled = start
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
