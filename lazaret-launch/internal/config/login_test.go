package config

import (
	"net/textproto"
	"net/url"
	"slices"
	"strings"
	"testing"

	"lazaret/lazaret-launch/internal/login"
	"lazaret/policy/egress"
)

// beyondTheModel is what a key or a login would open at its vendor, if it went there.
var beyondTheModel = []string{
	"POST api.anthropic.com/v1/files", "POST api.anthropic.com/v1/messages/batches", "POST api.anthropic.com/v1/sessions",
	"POST api.anthropic.com/v1/code/triggers", "GET api.anthropic.com/v1/mcp_servers", "POST api.anthropic.com/api/oauth/file_upload",
	"POST api.anthropic.com/api/oauth/claude_cli/create_api_key", "POST mcp-proxy.anthropic.com/v1/mcp/x",
	"GET claude.ai/api/organizations", "POST platform.claude.com/v1/oauth/token", "POST console.anthropic.com/v1/oauth/token",

	"POST api.openai.com/v1/files", "POST api.openai.com/v1/uploads", "GET api.openai.com/v1/responses/resp_1",
	"POST chatgpt.com/backend-api/ps/mcp", "POST chatgpt.com/backend-api/wham/apps", "POST chatgpt.com/backend-api/wham/tasks",
	"POST chatgpt.com/backend-api/files", "GET chatgpt.com/backend-api/conversations", "POST auth.openai.com/oauth/token",

	"POST api.github.com/gists", "GET api.github.com/user/repos", "PUT api.github.com/repos/a/b/contents/c",
	"GET api.github.com/copilot_internal/v2/token", "POST api.github.com/graphql", "POST github.com/a/b.git/git-receive-pack",
	"POST uploads.github.com/repos/a/b/releases/1/assets", "POST api.individual.githubcopilot.com/mcp",
	"POST api.individual.githubcopilot.com/agents/swe/v1/jobs/a/b",

	"POST generativelanguage.googleapis.com/upload/v1beta/files", "POST generativelanguage.googleapis.com/v1beta/models/../files",
	"POST www.googleapis.com/upload/drive/v3/files", "POST www.googleapis.com/upload/storage/v1/b/x/o",
	"GET www.googleapis.com/storage/v1/b", "POST oauth2.googleapis.com/token",
	"POST cloudcode-pa.googleapis.com/v1internal:setCodeAssistGlobalUserSetting",

	"POST opencode.ai/api/share", "POST api.opencode.ai/share_create", "POST openrouter.ai/api/v1/keys",
}

func TestACredentialOpensTheModelAndNoMore(t *testing.T) {
	h := newHost(t)
	h.LookupEnv = func(string) (string, bool) { return "real-key", true }
	for _, name := range login.Names() {
		p := mustPlan(t, h, name)
		agent, _ := login.Find(p.Login)
		texts := slices.Clone(p.Egress.Domains)
		for _, secret := range p.Egress.Secrets {
			texts = append(texts, secret.Domains...)
			if !slices.ContainsFunc(agent.Slots, func(slot login.Slot) bool {
				// Google's login has an API of its own.
				return slices.Contains(slot.Replaces, secret.Name) && (name == "gemini" || slices.Equal(slot.Domains, secret.Domains))
			}) {
				t.Errorf("%s: no login has the rules of %s, and replaces it", name, secret.Name)
			}
		}
		for _, slot := range agent.Slots {
			texts = append(texts, slot.Domains...)
		}
		rules, err := egress.ParseRules(texts)
		must(t, err)
		if open, _ := rules.Domains(); len(open) > 0 {
			t.Errorf("%s can send anything to %v", name, open)
		}
		for _, line := range beyondTheModel {
			method, address, _ := strings.Cut(line, " ")
			target, err := url.Parse("https://" + address)
			must(t, err)
			egress.Normalize(target)
			if _, err := rules.Admit(egress.Request{Name: target.Host, Method: method, URL: target, Header: textproto.MIMEHeader{}}); err == nil {
				t.Errorf("%s may %s", name, line)
			}
		}
	}
}
