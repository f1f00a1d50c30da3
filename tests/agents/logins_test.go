package agents

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"lazaret/tests/lab"
)

// subscriber says how a user logs in to one agent, which runs from its tarball.
type subscriber struct {
	tarball, program string
	login            string // further arguments
	// browse plays the user and the browser, once the screen shows prompt.
	prompt    string
	browse    func(u *lab.User, screen *lab.Terminal, state string)
	headless  []string
	refreshes int
}

func pasteCode(_ *lab.User, screen *lab.Terminal, state string) {
	screen.Enter("code#" + cmp.Or(state, "state"))
}

var subscribers = map[string]subscriber{
	"claude": {
		tarball: "anthropic-ai-claude-code-linux-*.tgz", program: "/opt/agent/package/claude",
		prompt: "Paste code", browse: pasteCode, headless: []string{"-p", task}, refreshes: 1,
	},
	"codex": {
		tarball: "openai-codex-*-linux-*.tgz", program: "/opt/agent/package/vendor/*/bin/codex",
		prompt: "state=", browse: func(u *lab.User, _ *lab.Terminal, state string) {
			u.Must("curl", "-sSL", "http://localhost:1455/auth/callback?code=code&state="+state)
		},
		headless: []string{"-c", "features.enable_request_compression=false", "exec", task}, refreshes: 1,
	},
	"copilot": {tarball: "github-copilot-linux-*.tgz", program: "/opt/agent/package/copilot", headless: []string{"-p", task}},
	"gemini": {
		tarball: "google-gemini-cli-*.tgz", program: "node /opt/agent/package/bundle/gemini.js",
		prompt: "authorization code", browse: pasteCode, headless: []string{"-p", task}, refreshes: 1,
	},
	"opencode": {
		tarball: "opencode-linux-*.tgz", program: "/opt/agent/package/bin/opencode",
		login: "--provider openai --method 'ChatGPT Pro/Plus (headless)'", headless: []string{"run", task}, refreshes: 1,
	},
}

func TestClaudeAndCodexKeepTheirLoginsOutside(t *testing.T) { checkLogins(t, "claude", "codex") }

// checkLogins has each agent log in with tokens that have expired, and then commit a file.
func checkLogins(t *testing.T, profiles ...string) {
	for _, profile := range profiles {
		t.Run(profile, func(t *testing.T) {
			s, v, u := subscribers[profile], newVendor(t), lab.New(t, lab.Podman4)
			u.WriteFile("~/agent/bin/"+profile, "#!/bin/sh\nexec "+s.program+` "$@"`)
			u.Sh("tar -C ~/agent -xf " + fetched + "/npm/" + s.tarball + "; git init -q; git commit -q --allow-empty -m First")
			u.Config(fmt.Sprintf(`[profiles.%s]
image = %q
volumes = [{host = "~/agent", container = "/opt/agent", mode = "ro"}, {host = %q, container = "/opt/node", mode = "ro"}]
path = ["/opt/agent/bin", "/opt/node/bin"]`, profile, lab.BaseImage, fetched+"/node"))

			screen := u.Terminal("")
			screen.Resize(1000, 50)
			screen.Enter("lazaret-launch login " + profile + " -- " + s.login + "; echo ended' 'with $?")
			if s.browse != nil {
				shown := screen.WaitFor(s.prompt)
				s.browse(u, screen, strings.TrimPrefix(regexp.MustCompile(`state=[\w-]+`).FindString(shown), "state="))
			}
			if shown := screen.WaitFor("ended with"); !strings.Contains(shown, "login is kept on this machine") {
				t.Fatal(shown)
			}
			v.issueLasting()

			result := u.Launch(append([]string{profile, "--args", "--"}, s.headless...)...).Expect(0, closingWords)
			if strings.Contains(result.Stderr, "for a secret's sake") {
				t.Errorf("the agent asks for more than its login opens:\n%s", result.Stderr)
			}
			if got := u.Sh("git log --format=%s lazaret/agent-" + profile); got != "Add a note\nFirst" || v.refreshed() != s.refreshes {
				t.Errorf("after %d refreshes, the agent's commits are:\n%s", v.refreshed(), got)
			}
			const search = "env; grep -rashoE -D skip 'LazaretPlaceholder|" + realPart + "' /root /var /etc /tmp /run /workspace | sort -u"
			_, told := v.model.heard()
			if seen := u.Inside(profile, search).Expect(0, "LazaretPlaceholder").Stdout + told; strings.Contains(seen, realPart) {
				t.Error("a token was inside")
			}
			found := u.Run("podman", "unshare", "grep", "-rlsF", "--exclude-dir=agent", realPart, u.Home, u.Project).Stdout
			if found != u.Path("~/.local/state/lazaret/logins/"+profile+".json\n") {
				t.Errorf("tokens are stored in:\n%s", found)
			}
		})
	}
}
