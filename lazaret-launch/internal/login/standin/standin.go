// Package standin makes what a sandbox gets in place of a login's tokens.
package standin

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"lazaret/lazaret-launch/internal/login/store"
	"lazaret/lazaret-launch/internal/network/placeholder"
)

const maxToken = 8 << 10

// shownClaims are those that agents read from a JWT. They name the account and the plan, and open nothing.
var shownClaims = []string{
	"exp", "iat", "email", "chatgpt_account_id", "organizations",
	"https://api.openai.com/auth", "https://api.openai.com/profile",
}

// Tokens stand for those of a store.Credential.
type Tokens struct{ Access, Refresh, Identity string }

// For returns stand-ins that differ each time the login is refreshed. The access token ends in word, by which the
// router knows it. The refresh token says which tokens the agent has seen.
func For(c store.Credential, word string) Tokens {
	generation := strconv.FormatInt(c.Obtained.UnixNano(), 36)
	stand := Tokens{Access: like(c.Access, generation+word)}
	if c.Refresh != "" {
		stand.Refresh = placeholder.Kind(c.Refresh) + word + "-" + generation
	}
	if c.Identity != "" {
		stand.Identity = like(c.Identity, placeholder.Mark)
	}
	return stand
}

// like returns a token of the same kind that ends in end. A JWT has that in place of its signature.
func like(token, end string) string {
	claims := claimsOf(token)
	if claims == nil {
		return placeholder.Kind(token) + end
	}
	maps.DeleteFunc(claims, func(name string, _ json.RawMessage) bool { return !slices.Contains(shownClaims, name) })
	payload, _ := json.Marshal(claims) // it has just been parsed
	part := base64.RawURLEncoding.EncodeToString
	return part([]byte(`{"alg":"RS256","typ":"JWT"}`)) + "." + part(payload) + "." + end
}

// claimsOf returns nil for a token that is no JWT.
func claimsOf(token string) (claims map[string]json.RawMessage) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return nil
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	if err != nil || json.Unmarshal(payload, &claims) != nil {
		return nil
	}
	return claims
}

// Expiry returns the zero time unless the token is a JWT that says when it ends.
func Expiry(token string) time.Time {
	var seconds uint32
	if json.Unmarshal(claimsOf(token)["exp"], &seconds) != nil {
		return time.Time{}
	}
	return time.Unix(int64(seconds), 0)
}

// IsToken reports whether text could go in a header, and is no stand-in.
func IsToken(text string) bool {
	isUnfit := func(r rune) bool { return r <= ' ' || r > '~' }
	return text != "" && len(text) <= maxToken && !strings.ContainsFunc(text, isUnfit) &&
		!strings.Contains(text, placeholder.Mark)
}

// Shows reports whether text holds one of the login's tokens.
func Shows(c store.Credential, text string) bool {
	return slices.ContainsFunc([]string{c.Access, c.Refresh, c.Identity}, func(token string) bool {
		return token != "" && strings.Contains(text, token)
	})
}
