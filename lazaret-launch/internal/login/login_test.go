package login

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lazaret/internal/plan"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/login/store"
)

const marker = "RealToken"

var jwt = "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp":99,"jti":"`+marker+`"}`)) + "." + marker

// saved holds each agent's files, as an earlier version left them in the home.
var saved = []struct{ agent, file, content, stays string }{
	{"claude", ".claude/.credentials.json", `{"mcpOAuth":{"a":"stays"},"claudeAiOauth":{"accessToken":"RealToken1",
		"refreshToken":"RealToken2","expiresAt":5,"subscriptionType":"has RealToken1","new":"RealToken3"}}`, "stays"},
	{"claude", ".claude.json", "\ufeff{\r\n\"primaryApiKey\":\"RealToken\",\"theme\":\"stays\"}\r\n", "stays"},
	{"codex", ".codex/auth.json", `{"OPENAI_API_KEY":"RealToken0","tokens":{"access_token":"` + jwt + `","id_token":"` + jwt +
		`","refresh_token":"RealToken2","account_id":"a"}}`, ""},
	{"codex", ".codex/auth.json", `{"OPENAI_API_KEY":"RealToken"}`, ""},
	{"copilot", ".copilot/config.json", "// managed\n" + `{"copilotTokens":{"https://github.com:a":"RealToken"},"x":"stays"}`, "stays"},
	{"copilot", ".copilot/config.json", `{"copilot_tokens":{"https://github.com:a":"RealToken"}}`, ""},
	{"copilot", ".copilot/config.json", `{"authTokens":{"https://github.com:a":{"token":"RealToken"}}}`, ""},
	{"gemini", ".gemini/oauth_creds.json", `{"access_token":"RealToken1","refresh_token":"RealToken2","id_token":"RealToken3"}`, ""},
	{"opencode", opencodeFile, `{"openai":{"type":"oauth","access":"` + jwt + `","refresh":"RealToken2","expires":5},
		"github-copilot":{"type":"oauth","access":"RealToken","refresh":"RealToken","expires":0},
		"anthropic":{"type":"api","key":"RealToken"},"other":{"type":"api","key":"stays"}}`, "stays"},
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestALoginLeavesItsLayersAndComesBackAsStandIns(t *testing.T) {
	layers := Layers{
		Name: func(inside string) string { return strings.ReplaceAll(inside[1:], "/", "_") + "_changes" },
		Idle: func() error { return nil }, Changed: func() error { return nil },
	}
	for _, c := range saved {
		p := plan.Plan{Profile: "p", ProfileDir: t.TempDir()}
		stored, agent := store.Of(dirs.Dirs{State: t.TempDir()}, "p"), agents[c.agent]
		files := []string{filepath.Join(p.ProfileDir, "root_changes", c.file), filepath.Join(p.ProfileDir, "key__root_changes", c.file)}
		for _, file := range files {
			must(t, os.MkdirAll(filepath.Dir(file), 0o700))
			must(t, os.WriteFile(file, []byte(c.content), 0o600))
		}
		notes, err := agent.MoveOut(t.Context(), stored, p, layers)
		must(t, err)
		for _, file := range files {
			if left, _ := os.ReadFile(file); strings.Contains(string(left), marker) || !strings.Contains(string(left), c.stays) {
				t.Errorf("%s now holds %s", c.file, left)
			}
		}
		r, err := stored.Read()
		must(t, err)
		agent.Attach(&p, r, []byte("seed"))
		given := string(encode(p))
		if len(notes) == 0 || len(p.Egress.Secrets) == 0 || strings.Contains(given, marker) || strings.Contains(given, jwt[:30]) {
			t.Errorf("%s: told %q, and gave %s", c.file, notes, given)
		}
	}
}

func TestNoLinkLeadsToTheHostsOwnLogin(t *testing.T) {
	home, outbox := t.TempDir(), t.TempDir()
	must(t, os.WriteFile(filepath.Join(home, "auth.json"), []byte(`{"OPENAI_API_KEY":"RealToken"}`), 0o600))
	must(t, os.Symlink(home, filepath.Join(outbox, ".codex")))
	stored := store.Of(dirs.Dirs{State: t.TempDir()}, "p")
	if names, err := agents["codex"].Take(t.Context(), stored, outbox); err == nil {
		t.Errorf("took %v through a link", names)
	}
	must(t, os.Remove(filepath.Join(outbox, ".codex")))
	must(t, os.Rename(home, filepath.Join(outbox, ".codex")))
	_, err := agents["codex"].Take(t.Context(), stored, outbox)
	must(t, err)
}

func FuzzFile(f *testing.F) {
	for _, c := range saved {
		f.Add(c.content)
	}
	f.Fuzz(func(t *testing.T, content string) {
		file, err := parseFile(content)
		if err != nil {
			return
		}
		for _, agent := range agents {
			for _, slot := range agent.Slots {
				c, found := slot.extract(file, time.Unix(1, 0))
				if found && strings.Contains(c.Access, marker) && strings.Contains(string(encode(slot.secret(c, "word"))), c.Access) {
					t.Fatalf("%s shows its token", slot.Name)
				}
			}
		}
	})
}

func TestAKeyTypedIntoGeminiLeavesItsSealedFile(t *testing.T) {
	home, slot := t.TempDir(), agents["gemini"].Slots[1]
	sealed, err := seal(`{"other":"stays","gemini-cli-api-key":{"default-api-key":"{\"token\":{\"accessToken\":\"RealToken\"}}"}}`)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(home, sealedFile), []byte(sealed), 0o600))
	at := place{home, sealedFile}
	if c, _, err := slot.read(at); c.Access != marker {
		t.Fatalf("read %q, %v", c.Access, err)
	}
	must(t, slot.remove(at))
	if left, _, err := at.parse(); string(encode(left)) != `{"other":"stays"}` {
		t.Errorf("left %s, %v", left, err)
	}
	for _, damaged := range []string{"", "::", "00:zz:00", sealed + "00"} {
		if text, err := unseal(damaged); err == nil {
			t.Errorf("%q gives %q", damaged, text)
		}
	}
}
