// Package login keeps the logins of agents out of sandboxes.
//
// An agent's own program logs in, in a sandbox with no project. The tokens in the files that it wrote go to package
// store. Every other sandbox gets files of the same form with stand-ins, which the router replaces on the way out.
// When the agent wants new tokens, package refresh sends its request on.
package login

import (
	"maps"
	"slices"
)

// Agent says how one program logs in.
type Agent struct {
	Command []string // logs in, and ends
	Sites   []string // what that reaches
	Port    uint16   // where it waits for the browser, if that is always the same
	Slots   []Slot
}

// Slot is one kind of login, and where the agent keeps it. Fields are named by their path in the entry, with slashes.
type Slot struct {
	Name   string
	File   string   // beneath the home; it holds a JSON object
	Copies []string // patterns of the agent's backups of File
	Entry  string   // the key in File that holds this login; "" for the whole file

	Access, Refresh, Identity string   // the fields that hold tokens; "*" is any one key, and "" the entry itself
	Expires                   string   // in milliseconds since 1970
	Renewed                   string   // as in RFC 3339
	Keep                      []string // the fields that are no secret; any other is left out

	Variable string   // if set, a sandbox gets the stand-in in this variable, and no file
	Domains  []string // the requests that the access token goes with
	TokenURL string   // where it is refreshed, if it ever is
	Replaces []string // the secrets that would outrank it, or be billed in its place
}

// Find returns the agent that a profile's login key names.
func Find(name string) (Agent, bool) {
	agent, found := agents[name]
	return agent, found
}

// Names lists what that key can say.
func Names() []string { return slices.Sorted(maps.Keys(agents)) }

// What each vendor's credential opens. The built-in profiles repeat these for their keys, and a test compares them.
var (
	anthropicAPI = []string{
		"POST api.anthropic.com/v1/messages", "POST api.anthropic.com/v1/messages/count_tokens",
	}
	claudeAPI = append(slices.Clip(anthropicAPI),
		"GET api.anthropic.com/v1/models*", "GET api.anthropic.com/api/hello",
		"GET api.anthropic.com/api/web/domain_info", "GET api.anthropic.com/api/claude_cli/bootstrap",
		"GET api.anthropic.com/api/claude_code/settings", "GET api.anthropic.com/api/claude_code/policy_limits",
	)
	claudeAccount = append(slices.Clip(claudeAPI),
		"GET api.anthropic.com/api/oauth/profile", "GET api.anthropic.com/api/oauth/usage",
		"GET api.anthropic.com/api/oauth/claude_cli/roles",
	)
	openAIAPI = []string{
		"POST api.openai.com/v1/responses", "POST api.openai.com/v1/responses/compact", "GET api.openai.com/v1/models",
	}
	chatGPT = []string{
		"POST chatgpt.com/backend-api/codex/responses", "POST chatgpt.com/backend-api/codex/responses/compact",
		"GET chatgpt.com/backend-api/codex/models", "GET chatgpt.com/backend-api/wham/usage",
		"GET chatgpt.com/backend-api/wham/accounts/check", "GET chatgpt.com/backend-api/wham/config/bundle",
		"GET chatgpt.com/backend-api/wham/settings/user",
	}
	copilotAPI = []string{
		"GET api.github.com/copilot_internal/managed_settings",
		"GET api.github.com/copilot_internal/team_customizations",
		"GET *.githubcopilot.com/agents/swe/internal/memory/v0/enabled", "POST *.githubcopilot.com/auto",
		"GET api.github.com/copilot_internal/user", "GET api.github.com/copilot/mcp_registry",
		"GET *.githubcopilot.com/models", "POST *.githubcopilot.com/models/session*",
		"POST *.githubcopilot.com/chat/completions", "POST *.githubcopilot.com/responses",
		"POST *.githubcopilot.com/v1/messages",
	}
	geminiAPI  = []string{"POST generativelanguage.googleapis.com/v1beta/models/*"}
	codeAssist = []string{
		"POST oauth2.googleapis.com/tokeninfo", "GET www.googleapis.com/oauth2/v2/userinfo",
		"POST cloudcode-pa.googleapis.com/v1internal:loadCodeAssist",
		"POST cloudcode-pa.googleapis.com/v1internal:onboardUser",
		"GET cloudcode-pa.googleapis.com/v1internal/operations/*",
		"POST cloudcode-pa.googleapis.com/v1internal:generateContent",
		"POST cloudcode-pa.googleapis.com/v1internal:streamGenerateContent",
		"POST cloudcode-pa.googleapis.com/v1internal:countTokens",
		"POST cloudcode-pa.googleapis.com/v1internal:retrieveUserQuota",
		"POST cloudcode-pa.googleapis.com/v1internal:listExperiments",
		"POST cloudcode-pa.googleapis.com/v1internal:fetchAdminControls",
	}
	zenAPI        = []string{"POST opencode.ai/zen/*", "GET opencode.ai/zen/*"}
	openRouterAPI = []string{"POST openrouter.ai/api/v1/chat/completions"}
)

const (
	openAITokens = "https://auth.openai.com/oauth/token"
	opencodeFile = ".local/share/opencode/auth.json"
)

var (
	claudeKeys = []string{"ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"}
	codexKeys  = []string{"CODEX_API_KEY", "OPENAI_API_KEY"}
)

// Of the slots that replace the same secret, only the first that is filled is used.
var agents = map[string]Agent{
	"claude": {
		Command: []string{"claude", "auth", "login"},
		Sites:   []string{"api.anthropic.com", "platform.claude.com", "claude.ai", "claude.com"},
		Slots: []Slot{{
			Name: "Claude", File: ".claude/.credentials.json", Entry: "claudeAiOauth",
			Access: "accessToken", Refresh: "refreshToken", Expires: "expiresAt",
			Keep:    []string{"scopes", "subscriptionType", "rateLimitTier", "clientId"},
			Domains: claudeAccount, TokenURL: "https://platform.claude.com/v1/oauth/token", Replaces: claudeKeys,
		}, {
			Name: "Anthropic Console", File: ".claude.json", Copies: []string{".claude.json.*", ".claude/backups/*"},
			Entry: "primaryApiKey", Variable: "ANTHROPIC_API_KEY", Domains: claudeAPI, Replaces: claudeKeys,
		}},
	},
	"codex": {
		Command: []string{"codex", "login"},
		Sites:   []string{"auth.openai.com", "chatgpt.com"},
		Port:    1455,
		Slots: []Slot{{
			Name: "ChatGPT", File: ".codex/auth.json",
			Access: "tokens/access_token", Refresh: "tokens/refresh_token", Identity: "tokens/id_token",
			Renewed: "last_refresh", Keep: []string{"auth_mode", "tokens/account_id"},
			Domains: chatGPT, TokenURL: openAITokens, Replaces: codexKeys,
		}, {
			Name: "OpenAI API", File: ".codex/auth.json", Access: "OPENAI_API_KEY",
			Variable: "OPENAI_API_KEY", Domains: openAIAPI, Replaces: codexKeys,
		}},
	},
	"copilot": {
		// It asks before it stores a token without a keychain, and no sandbox has one.
		Command: []string{"sh", "-c", `mkdir -p ~/.copilot; echo '{"storeTokenPlaintext": true}' |
			tee ~/.copilot/config.json >~/.copilot/settings.json; exec copilot login --device-code "$@"`, "sh"},
		Sites: []string{"github.com", "api.github.com", "*.githubcopilot.com"},
		Slots: []Slot{
			copilotSlot("authTokens", "*/token"), copilotSlot("copilotTokens", "*"), copilotSlot("copilot_tokens", "*"),
		},
	},
	"gemini": {
		// It has no verb for this, but logs in before it lists anything.
		Command: []string{"env", "LAZARET_GEMINI_AUTH=oauth-personal", "gemini", "--list-extensions"},
		Sites:   []string{"oauth2.googleapis.com", "www.googleapis.com", "cloudcode-pa.googleapis.com"},
		Slots: []Slot{{
			Name: "Google", File: ".gemini/oauth_creds.json",
			Access: "access_token", Refresh: "refresh_token", Expires: "expiry_date",
			Keep:    []string{"scope", "token_type"},
			Domains: codeAssist, TokenURL: "https://oauth2.googleapis.com/token", Replaces: []string{"GEMINI_API_KEY"},
		}, {
			Name: "Gemini API", File: ".gemini/" + sealedFile,
			Entry: "gemini-cli-api-key", Access: "default-api-key/token/accessToken",
			Variable: "GEMINI_API_KEY", Domains: geminiAPI, Replaces: []string{"GEMINI_API_KEY"},
		}},
	},
	"opencode": {
		Command: []string{"opencode", "auth", "login"},
		Sites:   []string{"auth.openai.com", "github.com", "api.github.com", "opencode.ai", "*.opencode.ai"},
		Port:    1455,
		Slots: []Slot{{
			Name: "ChatGPT", File: opencodeFile, Entry: "openai",
			Access: "access", Refresh: "refresh", Expires: "expires", Keep: []string{"type", "accountId"},
			Domains: chatGPT, TokenURL: openAITokens, Replaces: []string{"OPENAI_API_KEY"},
		}, {
			Name: "GitHub Copilot", File: opencodeFile, Entry: "github-copilot",
			Access: "refresh", Refresh: "access", Keep: []string{"type", "expires"}, Domains: copilotAPI,
		},
			opencodeKey("anthropic", "ANTHROPIC_API_KEY", anthropicAPI),
			opencodeKey("google", "GOOGLE_GENERATIVE_AI_API_KEY", geminiAPI),
			opencodeKey("openai", "OPENAI_API_KEY", openAIAPI),
			opencodeKey("opencode", "OPENCODE_API_KEY", zenAPI),
			opencodeKey("openrouter", "OPENROUTER_API_KEY", openRouterAPI),
		},
	},
}

// copilotSlot is for one of the forms that its versions have written.
func copilotSlot(entry, access string) Slot {
	return Slot{
		Name: "GitHub", File: ".copilot/config.json", Entry: entry, Access: access,
		Variable: "COPILOT_GITHUB_TOKEN", Domains: copilotAPI, Replaces: []string{"COPILOT_GITHUB_TOKEN"},
	}
}

// opencodeKey is for a key that the user has typed in.
func opencodeKey(provider, secret string, domains []string) Slot {
	return Slot{
		Name: provider, File: opencodeFile, Entry: provider, Access: "key", Keep: []string{"type"},
		Domains: domains, Replaces: []string{secret},
	}
}
