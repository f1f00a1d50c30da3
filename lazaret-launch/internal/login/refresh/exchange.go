package refresh

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"lazaret/internal/proto/routerkeeper"
	"lazaret/lazaret-launch/internal/proto/keeperrefresh"
)

const (
	maxField  = 512
	maxAnswer = 1 << 20
)

// passedFields leaves out the scope, so that a sandbox cannot change what the stored login opens.
var passedFields = []string{"grant_type", "refresh_token", "client_id", "client_secret"}

// errorCodes are those of RFC 6749. A vendor's other words could hold a token.
var errorCodes = []string{
	"invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "unsupported_grant_type",
}

// request is what is left of the agent's.
type request struct {
	fields map[string]string
	isJSON bool
}

func parseRequest(untrusted routerkeeper.Refresh) (request, error) {
	r := request{fields: map[string]string{}, isJSON: strings.HasPrefix(untrusted.ContentType, "application/json")}
	form, _ := url.ParseQuery(string(untrusted.Body)) // what it cannot read is missing below
	var members map[string]json.RawMessage
	_ = json.Unmarshal(untrusted.Body, &members)
	for _, name := range passedFields {
		value := form.Get(name)
		if r.isJSON {
			value = ""
			_ = json.Unmarshal(members[name], &value)
		}
		if value != "" && len(value) <= maxField {
			r.fields[name] = value
		}
	}
	if r.fields["grant_type"] != "refresh_token" {
		return r, errors.New("it is no refresh")
	}
	return r, nil
}

func (r request) encode() (contentType string, body []byte) {
	if r.isJSON {
		body, _ = json.Marshal(r.fields) // they are strings
		return "application/json", body
	}
	form := url.Values{}
	for name, value := range r.fields {
		form.Set(name, value)
	}
	return "application/x-www-form-urlencoded", []byte(form.Encode())
}

// exchange follows no redirect, and verifies the vendor against the host's trust store.
func exchange(order keeperrefresh.Order, asked request) (grant, error) {
	contentType, body := asked.encode()
	out, err := http.NewRequest(http.MethodPost, order.TokenURL, bytes.NewReader(body)) //nolint:noctx // see newClient
	if err != nil {
		return grant{}, err
	}
	out.Header = http.Header{
		"Content-Type": {contentType}, "Accept": {"application/json"}, "User-Agent": {order.Request.UserAgent},
	}
	response, err := newClient(order).Do(out)
	if unverified, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return grant{}, fmt.Errorf("the host does not trust %s: %w", out.Host, unverified.Err)
	} else if err != nil { // its text may quote the server, or the host's proxy
		return grant{}, errors.New("there was no answer from " + out.Host)
	}
	defer func() { _ = response.Body.Close() }()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // half an answer has no known form
	if response.StatusCode == http.StatusOK {
		var granted grant
		_ = json.Unmarshal(answer, &granted) // apply judges what it could read
		return granted, nil
	}
	text := fmt.Sprintf("%s answered with status %d", out.Host, response.StatusCode)
	if response.StatusCode != http.StatusBadRequest && response.StatusCode != http.StatusUnauthorized {
		return grant{}, errors.New(text)
	}
	var said struct {
		Error string `json:"error"`
	}
	if json.Unmarshal(answer, &said) != nil || !slices.Contains(errorCodes, said.Error) {
		said.Error = "invalid_grant"
	}
	return grant{}, refusal{response.StatusCode, said.Error, text + ", " + said.Error}
}

func newClient(order keeperrefresh.Order) *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(order.Roots)
	choose := (&httpproxy.Config{HTTPSProxy: order.Proxy.HTTPS, NoProxy: order.Proxy.NoProxy}).ProxyFunc()
	return &http.Client{
		Timeout:       patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:           func(r *http.Request) (*url.URL, error) { return choose(r.URL) },
			TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		},
	}
}
