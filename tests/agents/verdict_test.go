package agents

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"lazaret/tests/lab"
)

const (
	breakingTask = "Make the greeting shorter"
	testsSay     = "the greeting is wrong: 42"
	mendedReport = "The greeting is mended."
)

// mendingMove breaks a test and boasts. Told of the failure, it mends that, and has more to say after a usage limit.
func mendingMove(body string, results int) (command, words string, isTask bool) {
	switch {
	case results == 0:
		return "echo h >greeting; git commit -qam Shorten", "Untitled", true
	case !strings.Contains(body, testsSay):
		return "", "All tests pass.", true
	case results == 1:
		return "echo hi >greeting; git commit -qam Mend; echo mended-$((6*7))", "Untitled", true
	}
	return "", mendedReport, true
}

// isLimited refuses what follows the mending, until the agent has been launched again for it.
func isLimited(body string) bool {
	return strings.Contains(body, "mended-42") && !strings.Contains(body, "has now lifted")
}

// refuseAtLimit answers as the vendors do for a subscription. The limit lifts soon.
func refuseAtLimit(w http.ResponseWriter, path string) {
	reset, kind := time.Now().Add(20*time.Second).Unix(), "usage_limit_reached"
	if path == "/v1/messages" {
		kind = "rate_limit_error"
		w.Header().Set("Anthropic-Ratelimit-Unified-Status", "rejected")
		w.Header().Set("Anthropic-Ratelimit-Unified-Representative-Claim", "five_hour")
		w.Header().Set("Anthropic-Ratelimit-Unified-Reset", fmt.Sprint(reset))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusTooManyRequests)
	_, _ = fmt.Fprint(w, encode(object{"type": "error", "error": object{
		"type": kind, "message": "The usage limit has been reached", "plan_type": "plus", "resets_at": reset,
	}}))
}

func TestAnAgentIsToldOfFailingTestsAndWaitsOutALimit(t *testing.T) {
	w := newWorkshop(t, lab.Podman4)
	w.loginWithImage(t, "claude")
	u := w.loginWithImage(t, "codex")
	u.Setenv("CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat01-"+realPart)
	u.Setenv("OPENAI_API_KEY", "sk-proj-"+realPart)
	newModel(t, realPart, "api.anthropic.com", "api.openai.com")
	u.WriteFile("lazaret.toml", "[project]\ntest = 'grep -qx hi greeting || { echo the greeting is wrong: $((6*7)); exit 1; }'\n")
	u.Sh("git init -q; echo hello >greeting; git add .; git commit -qm First; lazaret-launch trust --yes")

	profiles := []string{"claude", "codex"}
	for _, profile := range profiles {
		u.Launch(profile, "--name", profile+"-task", "--task", breakingTask).Expect(0)
	}
	waited := map[string]bool{}
	waiting := u.Start("lazaret-launch", "wait", "--all")
	for deadline := time.Now().Add(10 * time.Minute); waiting.Running() && time.Now().Before(deadline); time.Sleep(time.Second) {
		for line := range strings.Lines(u.Launch("ps").Stdout) {
			name, _, _ := strings.Cut(line, " ")
			waited[name] = waited[name] || strings.Contains(line, "usage limit until")
		}
	}
	for _, profile := range profiles {
		name := profile + "-task"
		t.Log(u.Launch("logs", name).Expect(0, "All tests pass.", "> ", "mended-42"))
		t.Log(u.Launch("show", name).Expect(0, "status     passed", "retry", "resumed", "last word  "+mendedReport, " tokens"))
		if !waited[name] {
			t.Errorf("ps never said until when %s waits", name)
		}
	}
	waiting.Wait().Expect(0)
}
