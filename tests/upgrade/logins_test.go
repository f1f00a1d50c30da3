package upgrade

import (
	"net/http"
	"testing"

	"lazaret/tests/lab"
)

func TestALoginMovesOutOfTheLayers(t *testing.T) {
	const token = "sk-ant-oat01-StoredByAnEarlierVersion"
	then, now := login(t)
	lab.DNS.Set(t, "api.anthropic.com", lab.Internet)
	lab.World.HTTPS(t, lab.At(lab.Internet, 443), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	now.Config("[profiles.claude]\nimage = 'host'\npersistent_dirs = ['/root']")
	then.Inside("claude", `mkdir -p ~/.claude
		echo '{"claudeAiOauth": {"accessToken": "`+token+`", "refreshToken": "`+token+`"}}' >~/.claude/.credentials.json`).Expect(0)
	then.NothingLeft()

	now.Inside("claude", `! grep -r StoredBy /root
		standIn=$(grep -o '"accessToken":"[^"]*' ~/.claude/.credentials.json | cut -d'"' -f4)
		curl -fsS -H "Authorization: Bearer $standIn" -d {} https://api.anthropic.com/v1/messages`).
		Expect(0, "moved the latest Claude login")
	if found := now.Run("podman", "unshare", "grep", "-rlsF", token, now.Home).Stdout; found != now.Path("~/.local/state/lazaret/logins/claude.json\n") {
		t.Errorf("the token is in:\n%s", found)
	}
}
