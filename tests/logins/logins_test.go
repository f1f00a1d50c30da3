package logins

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lazaret/tests/lab"
)

func TestALoginStaysOutside(t *testing.T) {
	v, u := newVendor(t), newUser(t)
	logIn(u, `{"claudeAiOauth": {"tokens": ["`+marker+`"]}}`).Expect(125, "no login of a form that Lazaret knows")
	logIn(u, loginFile(0)).Expect(0, "your Claude login is kept")
	u.Setenv("ANTHROPIC_API_KEY", "sk-ant-api03-billed-by-the-token")
	box := u.Start("lazaret-launch", "agent", "--", "sh", "-c", "echo up; exec cat")
	box.WaitFor("up\n")
	inside := func(script string) lab.Result {
		result := u.Launch("exec", "agent", "--", "sh", "-ec", agent+script)
		lacksTokens(t, "what the sandbox saw", result.Stdout)
		return result
	}

	inside(`test -z "$ANTHROPIC_API_KEY"; ask; cat ~/.claude/.credentials.json`).Expect(0, "served Bearer ****", "[200]", `"max"`)
	inside("refresh; ask").Expect(0, `"scope":"user:inference"`, "[200]\nserved", "*\n[200]")
	inside("refresh").Expect(0, "[200]") // it has not kept the answer, so it gets the same
	v.expectRefreshes(t, 1)
	inside("cat /proc/[0-9]*/environ; grep -rah -D skip sk-ant /root /run/lazaret /tmp /workspace || true").Expect(0, "Placeholder")

	inside(`grant '{"grant_type": "authorization_code", "code": "theirs", "refresh_token": "'"$(field refreshToken)"'"}'`).
		Expect(0, "cannot make another", "[403]")
	inside(`grant '{"grant_type": "refresh_token", "refresh_token": "theirs"}'`).Expect(0, "[403]")
	inside("ask /v1/messages theirs; ask /v1/files").Expect(0, "brought itself\n[403]", "of /v1/files\n[403]")
	v.expectRefreshes(t, 1)
	expectOneCopy(t, u)

	u.Launch("logout", "agent").Expect(0, "deleted")
	inside("ask; refresh").Expect(0, "not logged in", "[401]", "[400]")
	box.Wait().Expect(0, "using your Claude login, not ANTHROPIC_API_KEY")
	u.Inside("agent", `echo "$ANTHROPIC_API_KEY"; ! grep Placeholder ~/.claude/.credentials.json`).Expect(0, "sk-ant-api03-Lazaret")
	if found := u.Run("grep", "-rlsF", "-D", "skip", marker, u.Home).Stdout; found != "" {
		t.Errorf("after the logout, tokens are in:\n%s", found)
	}
}

func TestSandboxesThatRefreshAtOnceSpendOneToken(t *testing.T) { refreshAtOnce(t, 3) }

func refreshAtOnce(t *testing.T, sandboxes int) {
	v, u := newVendor(t), newUser(t)
	logIn(u, loginFile(0)).Expect(0)
	var boxes []*lab.Process
	for i := range sandboxes {
		box := u.In(fmt.Sprint(u.Dir, "/project-", i)).Start("lazaret-launch", "agent", "--", "sh", "-c",
			agent+"echo up; cat; refresh & refresh & refresh; wait; ask")
		box.WaitFor("up\n")
		boxes = append(boxes, box)
	}
	for _, box := range boxes {
		_ = box.Stdin.Close()
	}
	for _, box := range boxes {
		if result := box.Wait().Expect(0); strings.Count(result.Stdout, "[200]") != 4 {
			t.Errorf("not every request succeeded:\n%s", result)
		}
	}
	v.expectRefreshes(t, 1)
}

func TestAKillOrAStrangeAnswerLosesNoLogin(t *testing.T) {
	v, u := newVendor(t), newUser(t)
	logIn(u, loginFile(0)).Expect(0)
	spent, killed := make(chan struct{}), make(chan struct{})
	v.answerWith(func(w http.ResponseWriter, tokens map[string]any) {
		close(spent)
		<-killed
		_ = json.NewEncoder(w).Encode(tokens)
	})
	box := u.Start("lazaret-launch", "agent", "--", "sh", "-c", agent+"echo up; refresh")
	box.WaitFor("up\n")
	<-spent
	if err := unix.Kill(u.Keeper("agent").PID, unix.SIGKILL); err != nil {
		t.Fatal(err)
	}
	box.Wait().Expect(125)
	v.answerWith(func(w http.ResponseWriter, tokens map[string]any) {
		tokens["access_token"] = map[string]any{"value": tokens["access_token"]}
		_ = json.NewEncoder(w).Encode(tokens)
	})
	close(killed)
	lab.Eventually(t, "the helper has ended", func() bool { return len(lab.Processes("lazaret-refresh")) == 0 })

	result := u.Inside("agent", agent+"ask; refresh").Expect(0, "*\n[200]", "[502]", "a form that Lazaret does not know")
	lacksTokens(t, "the answer", result.Stdout+result.Stderr)
	v.answerWith(nil)
	u.Inside("agent", agent+"refresh; ask").Expect(0, "}[200]", "*\n[200]")

	logIn(u, loginFile(0)).Expect(0) // spent long ago
	result = u.Inside("agent", agent+"refresh").Expect(0, "invalid_grant", "[400]", "lazaret-launch login agent")
	lacksTokens(t, "the refusal", result.Stdout+result.Stderr)
}

func TestALoginInALayerMovesOutOnce(t *testing.T) {
	newVendor(t)
	u := lab.New(t, lab.Podman4)
	const shared = profile + "scope = 'profile'\n"
	plant := func(n int) {
		u.Launch("agent", "--", "sh", "-ec", `mkdir -p ~/.claude/backups; echo "$0" >~/.claude/.credentials.json
			echo "$1" | tee ~/.claude.json >~/.claude/backups/.claude.json.backup.1`,
			loginFile(n), `{"theme": "dark", "primaryApiKey": "sk-ant-api03-`+marker+`"}`).Expect(0)
	}
	u.Config(strings.Replace(shared, `login = "claude"`, "", 1))
	plant(0)
	u.Inside("agent", "cat ~/.claude/.credentials.json").Expect(0, marker)

	u.Config(shared)
	result := u.Inside("agent", agent+"ask; refresh; grep -r . ~/.claude*").Expect(0, "moved the latest Claude login", "*\n[200]", "}[200]", "kept", "dark")
	lacksTokens(t, "the home", result.Stdout)
	expectOneCopy(t, u)

	u.Launch("logout", "agent").Expect(0)
	plant(1)
	u.Inside("agent", "true").Expect(0)
	u.Launch("logout", "agent").Expect(0, "has no login")
}

func TestAFirstLaunchOffersALogin(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.WriteFile("~/tools/claude", "#!/bin/sh\n[ \"$1\" ] || exec grep -o 'sk-ant-oat01-.*Placeholder' ~/.claude/.credentials.json\n"+
		"mkdir ~/.claude; echo '"+loginFile(0)+"' >~/.claude/.credentials.json")
	u.Config(profile + `command = ["claude"]
		path = ["/opt/tools"]
		volumes = [{ host = "~/tools", container = "/opt/tools", mode = "ro" }]`)
	u.Launch("agent").Expect(2, "no key and no login; to log in: lazaret-launch login agent")
	screen := u.Terminal("lazaret-launch agent")
	screen.WaitFor("Log in now?")
	screen.Enter("")
	screen.WaitFor("your Claude login is kept", "LazaretPlaceholder")
}

func TestASecretsCommandRunsOnlyWhereItsValueIsUsed(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.Config(strings.Replace(profile, "env:ANTHROPIC_API_KEY", "command:false", 1))
	u.Inside("agent", "true").Expect(125, "cannot get the secret ANTHROPIC_API_KEY")
	logIn(u, loginFile(0)).Expect(0)
	u.Inside("agent", "true").Expect(0, "using your Claude login")
	u.Launch("logout", "agent").Expect(0, "deleted")
}
