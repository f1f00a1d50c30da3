package agents

import (
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"lazaret/tests/lab"
)

// vendor plays every vendor's login, in front of a model. Each refresh token works once, and only the latest access
// token is taken. Every token holds realPart.
type vendor struct {
	model *model

	mu        sync.Mutex
	issued    int
	access    string
	life      int // of new tokens, in seconds
	refreshes int
	requests  []string
}

func newVendor(t *testing.T) *vendor {
	v := &vendor{model: &model{key: realPart}, life: 1}
	for _, name := range []string{
		"api.anthropic.com", "platform.claude.com", "auth.openai.com", "chatgpt.com", "github.com", "api.github.com",
		"api.individual.githubcopilot.com", "oauth2.googleapis.com", "www.googleapis.com", "cloudcode-pa.googleapis.com",
	} {
		lab.DNS.Set(t, name, lab.Internet)
	}
	lab.World.HTTPS(t, lab.At(lab.Internet, 443), v)
	t.Cleanup(func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		t.Logf("the vendor saw:\n%s", strings.Join(v.requests, "\n"))
	})
	return v
}

// issueLasting ends the time of tokens that have expired when they arrive, and starts to count refreshes.
func (v *vendor) issueLasting() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.life, v.refreshes = 24*3600, 0
	v.requests = append(v.requests, "--- logged in")
}

func (v *vendor) refreshed() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.refreshes
}

// refreshToken lasts at Google, whose clients never store another.
func (v *vendor) refreshToken(host string) string {
	if host == "oauth2.googleapis.com" {
		return "refresh-" + realPart
	}
	return fmt.Sprintf("refresh-%d-%s", v.issued, realPart)
}

func (v *vendor) issue(host string) object {
	v.issued++
	part := func(o object) string { return base64.RawURLEncoding.EncodeToString([]byte(encode(o))) }
	jwt := part(object{"alg": "none"}) + "." + part(object{
		"exp": time.Now().Unix() + int64(v.life), "jti": v.issued, "email": "dev@example.test",
		"https://api.openai.com/auth": object{"chatgpt_plan_type": "pro", "chatgpt_account_id": "account-1", "chatgpt_user_id": "user-1"},
	}) + ".xx" + realPart
	v.access = map[string]string{
		"platform.claude.com": fmt.Sprint("sk-ant-oat01-", v.issued, realPart), "auth.openai.com": jwt,
		"oauth2.googleapis.com": fmt.Sprint("ya29.", v.issued, realPart), "github.com": fmt.Sprint("gho_", v.issued, realPart),
	}[host]
	tokens := object{"access_token": v.access, "token_type": "Bearer", "scope": "user:inference user:profile"}
	if host != "github.com" {
		tokens["refresh_token"], tokens["id_token"], tokens["expires_in"] = v.refreshToken(host), jwt, v.life
	}
	return tokens
}

// openAnswers need no token.
var openAnswers = map[string]string{
	"/login/device/code": `{"device_code": "device", "user_code": "ABCD-1234", "verification_uri": "https://github.com/login/device",
		"expires_in": 900, "interval": 1}`,
	"/api/accounts/deviceauth/usercode": `{"device_auth_id": "device", "user_code": "ABCD-1234", "interval": "1"}`,
	"/api/accounts/deviceauth/token":    `{"authorization_code": "code", "code_verifier": "verifier", "code_challenge": "challenge"}`,
}

var accountAnswers = map[string]string{
	"/api/oauth/profile": `{"account": {"uuid": "user-1", "email": "dev@example.test"},
		"organization": {"uuid": "team-1", "organization_type": "claude_max", "rate_limit_tier": "default"}}`,
	"/api/oauth/claude_cli/roles": `{"organization_role": "admin", "organization_name": "Lab"}`,
	"/backend-api/wham/accounts/check": `{"accounts": [{"id": "account-1", "plan_type": "pro",
		"workspace_backend_origin": "https://chatgpt.com", "account_routing_override": "NO_CONSTRAINT"}]}`,
	"/user":                       `{"login": "lab", "id": 1}`,
	"/tokeninfo":                  `{"expires_in": 3600, "scope": "email"}`,
	"/oauth2/v2/userinfo":         `{"email": "dev@example.test"}`,
	"/v1internal:loadCodeAssist":  `{"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "lab"}`,
	"/v1internal:generateContent": `{"response": ` + fixedAnswers["generateContent"] + `}`,
}

// answer returns 0 for a request that is the model's.
func (v *vendor) answer(r *http.Request, body string) (status int, text string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	path := r.URL.Path
	v.requests = append(v.requests, r.Method+" "+r.Host+path)
	switch {
	case openAnswers[path] != "":
		return http.StatusOK, openAnswers[path]
	case strings.Contains(body, "token-exchange"):
		return http.StatusBadRequest, `{"error": "invalid_request"}`
	case strings.HasSuffix(path, "/token") || strings.HasSuffix(path, "/access_token"):
		if strings.Contains(body, "refresh_token") {
			if v.refreshes++; !strings.Contains(body, v.refreshToken(r.Host)) || !strings.Contains(body, "client_id") {
				return http.StatusBadRequest, `{"error": "invalid_grant"}`
			}
		}
		return http.StatusOK, encode(v.issue(r.Host))
	case !strings.HasSuffix(r.Header.Get("Authorization"), " "+v.access):
		return http.StatusUnauthorized, `{"error": {"message": "wrong token"}}`
	case accountAnswers[path] != "":
		return http.StatusOK, accountAnswers[path]
	case r.Header.Get("Upgrade") != "":
		return http.StatusUpgradeRequired, "{}"
	}
	return 0, ""
}

func (v *vendor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data, _ := io.ReadAll(r.Body)
	body := string(data)
	if status, text := v.answer(r, body); status != 0 {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, text)
		return
	}
	r.Body, r.URL.Path = io.NopCloser(strings.NewReader(body)), strings.Replace(r.URL.Path, "/backend-api/codex/", "/v1/", 1)
	reply := httptest.NewRecorder()
	v.model.ServeHTTP(reply, r)
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	switch {
	case r.URL.Path == "/v1internal:streamGenerateContent":
		_, _ = fmt.Fprintf(w, "data: {\"response\": %s}\n\n", strings.TrimSpace(strings.TrimPrefix(reply.Body.String(), "data: ")))
	case r.URL.Path == "/v1/responses" && strings.Contains(r.UserAgent(), "opencode"):
		plainResponses(stream{w}, body)
	default:
		_, _ = reply.Body.WriteTo(w)
	}
}

// plainResponses speaks OpenAI's API to a client that calls tools as functions.
func plainResponses(out stream, body string) {
	s := next(body, `"type":"function_call_output"`)
	item := object{"type": "message", "role": "assistant", "id": "msg_" + s.id}
	if s.tool != "" {
		item = object{"type": "function_call", "id": "fc_" + s.id, "call_id": s.id, "name": s.tool, "arguments": encode(s.arguments), "status": "completed"}
	}
	out.send(object{"type": "response.created", "response": object{"id": "resp_" + s.id, "created_at": 1, "model": "mock"}})
	out.send(object{"type": "response.output_item.added", "output_index": 0, "item": item})
	if s.tool == "" {
		out.send(object{"type": "response.output_text.delta", "item_id": item["id"], "delta": s.words})
	}
	out.send(object{"type": "response.output_item.done", "output_index": 0, "item": item})
	out.send(object{"type": "response.completed", "response": object{"usage": object{"input_tokens": 1, "output_tokens": 1}}})
}
