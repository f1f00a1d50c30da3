package egress

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"
)

// credentialParameters are where APIs look for a key in a URL. No placeholder is replaced there.
var credentialParameters = []string{"key", "$key", "api_key", "api-key", "access_token", "oauth_token", "bearer_token"}

var errForeign = errors.New("takes no key or login that the sandbox has brought itself")

// RefuseForeign is for a request that only a secret's rule takes. It returns an error, as Rules.Admit does, if the
// server could take it as somebody else's: it must show a placeholder, or be a download, and show no other credential.
// isOurs says whether a word is the placeholder of a secret that this request may use.
func RefuseForeign(r Request, isOurs func(word string) bool) error {
	shown := false
	for key, values := range r.Header {
		for _, value := range values {
			ours := isOurs(credentialIn(value))
			if !ours && value != "" && carriesCredential(key, value) {
				return errForeign
			}
			shown = shown || ours
		}
	}
	for name := range r.parameters() {
		hasEscape := strings.Contains(name, "%") // a broken one, or one within another
		if hasEscape || slices.Contains(credentialParameters, strings.ToLower(name)) {
			return errForeign
		}
	}
	if _, err := admitDownload(r); err != nil && !shown {
		return errors.New("takes no such request without your key or login")
	}
	return nil
}

func carriesCredential(key, value string) bool {
	key = strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(key))
	if key == "secwebsocketprotocol" { // browsers have no other header for it
		return strings.Contains(strings.ToLower(value), "key")
	}
	return strings.HasSuffix(key, "authorization") || strings.HasSuffix(key, "apikey") || key == "cookie"
}

// credentialIn returns the word of a header's value that is its credential, if it has one.
func credentialIn(value string) string {
	scheme, word, hasScheme := strings.Cut(value, " ")
	switch {
	case !hasScheme:
		return value
	case strings.Trim(strings.ToLower(scheme), "abcdefghijklmnopqrstuvwxyz") != "":
		return ""
	case !strings.EqualFold(scheme, "Basic"):
		return word
	}
	plain, _ := base64.StdEncoding.DecodeString(word)
	user, password, _ := strings.Cut(string(plain), ":")
	if password == "" || password == "x-oauth-basic" {
		return user
	}
	return password
}
