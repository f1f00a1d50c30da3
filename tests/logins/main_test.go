// Package logins tests what the host does with a login, with curl in the place of Claude Code. Package agents has the
// real programs.
package logins

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"lazaret/tests/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// marker is in every real token.
const marker = "RealToken"

// vendor gives out refresh tokens that work once, and takes only the latest access token.
type vendor struct {
	mu        sync.Mutex
	issued    int
	refreshes int      // the requests for one, good or bad
	paths     []string // of the API
	// answer, if set, sends new tokens that are valid already.
	answer func(w http.ResponseWriter, tokens map[string]any)
}

func newVendor(t *testing.T) *vendor {
	v := new(vendor)
	for _, name := range []string{"api.anthropic.com", "platform.claude.com"} {
		lab.DNS.Set(t, name, lab.Internet)
	}
	lab.World.HTTPS(t, lab.At(lab.Internet, 443), v)
	return v
}

func token(kind string, n int) string { return fmt.Sprintf("sk-ant-%s01-%s-%d-end", kind, marker, n) }

// loginFile is Claude Code's, with a field that Lazaret does not know.
func loginFile(n int) string {
	return fmt.Sprintf(`{"mcpOAuth": {"tool": "kept"}, "claudeAiOauth": {"accessToken": %q, "refreshToken": %q,
		"expiresAt": 1000, "scopes": ["user:inference"], "subscriptionType": "max", "deviceToken": %q}}`,
		token("oat", n), token("ort", n), marker)
}

func (v *vendor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var asked map[string]string
	_ = json.NewDecoder(r.Body).Decode(&asked)
	v.mu.Lock()
	if r.Host == "api.anthropic.com" {
		defer v.mu.Unlock()
		if v.paths = append(v.paths, r.URL.Path); r.Header.Get("Authorization") != "Bearer "+token("oat", v.issued) {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprintf(w, "served %s\n", r.Header.Get("Authorization"))
		return
	}
	v.refreshes++
	good := asked["refresh_token"] == token("ort", v.issued) && asked["client_id"] == "the-agent" && asked["scope"] == ""
	if good {
		v.issued++
	}
	tokens, answer := map[string]any{
		"access_token": token("oat", v.issued), "refresh_token": token("ort", v.issued), "expires_in": 3600,
		"session_key": marker,
	}, v.answer
	v.mu.Unlock()
	switch {
	case !good:
		http.Error(w, `{"error": "invalid_grant", "error_description": "`+asked["refresh_token"]+`"}`, http.StatusBadRequest)
	case answer != nil:
		answer(w, tokens)
	default:
		_ = json.NewEncoder(w).Encode(tokens)
	}
}

func (v *vendor) answerWith(answer func(http.ResponseWriter, map[string]any)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.answer = answer
}

func (v *vendor) expectRefreshes(t *testing.T, want int) {
	t.Helper()
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.refreshes != want {
		t.Errorf("the vendor was asked for new tokens %d times, want %d", v.refreshes, want)
	}
}

// agent defines, for a script inside, what Claude Code does with its login.
const agent = `field() { grep -o "\"$1\":\"[^\"]*" ~/.claude/.credentials.json | cut -d'"' -f4; }
ask() { curl -sS -w '[%{http_code}]\n' -H "Authorization: Bearer ${2:-$(field accessToken)}" -d {} "https://api.anthropic.com${1:-/v1/messages}"; }
grant() { curl -sS -w '[%{http_code}]\n' -H 'Content-Type: application/json' -d "$1" https://platform.claude.com/v1/oauth/token; }
refresh() { grant '{"grant_type": "refresh_token", "client_id": "the-agent", "scope": "less", "refresh_token": "'"$(field refreshToken)"'"}'; }
`

const profile = `[profiles.agent]
image = "host"
login = "claude"
egress = "listed"
persistent_dirs = ["/root"]
secrets.ANTHROPIC_API_KEY = { from = "env:ANTHROPIC_API_KEY", domains = ["POST api.anthropic.com/v1/messages"] }
`

func newUser(t *testing.T) *lab.User {
	u := lab.New(t, lab.Podman4)
	u.Config(profile)
	return u
}

func logIn(u *lab.User, file string) lab.Result {
	return u.Launch("login", "agent", "--", "sh", "-ec", `test ! -e /workspace; mkdir ~/.claude; echo "$0" >~/.claude/.credentials.json`, file)
}

func lacksTokens(t *testing.T, what, text string) {
	t.Helper()
	if strings.Contains(text, marker) {
		t.Errorf("%s holds a token:\n%s", what, text)
	}
}

// expectOneCopy looks for tokens in all of the user's files.
func expectOneCopy(t *testing.T, u *lab.User) {
	t.Helper()
	found := u.Run("podman", "unshare", "grep", "-rlsF", "-D", "skip", marker, u.Home, u.Runtime, u.Project).Stdout
	if store := u.Path("~/.local/state/lazaret/logins/agent.json"); found != store+"\n" || u.Must("stat", "-c%a", store) != "600" {
		t.Errorf("tokens are in:\n%s", found)
	}
}
