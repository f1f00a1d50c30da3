package agents

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"lazaret/tests/lab"
)

// continuing are the further arguments with which each agent adds to its last conversation. The text follows.
var continuing = map[string][]string{
	"claude":   {"--continue", "-p"},
	"codex":    {"exec", "resume", "--last"},
	"copilot":  {"--continue", "-p"},
	"gemini":   {"--resume", "latest", "-p"},
	"opencode": {"run", "--continue"},
}

var wordPattern = regexp.MustCompile(`word-of-\w+`)

// listener is a model that only answers with words, and notes which of the test's words each request held.
type listener struct {
	*model
	mu    sync.Mutex
	heard []string
}

func (l *listener) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	words := wordPattern.FindAllString(string(body), -1)
	slices.Sort(words)
	l.mu.Lock()
	l.heard = append(l.heard, strings.Join(slices.Compact(words), " "))
	l.mu.Unlock()
	r.Body = io.NopCloser(strings.NewReader("{}")) // offered no tools, the script only talks
	l.model.ServeHTTP(w, r)
}

func TestClaudeAndCodexContinueTheirOwnConversations(t *testing.T) {
	continueConversations(t, agents[:2])
}

// continueConversations runs two sandboxes of each profile at once, in two projects.
func continueConversations(t *testing.T, some []agent) {
	w := newWorkshop(t, lab.Podman4)
	for _, a := range some {
		t.Run(a.profile, func(t *testing.T) {
			u := w.loginWithImage(t, a.profile)
			u.Setenv(a.variable, a.key+realPart)
			u.Config(fmt.Sprintf("profiles.%s.egress = 'listed'", a.profile))
			api := &listener{model: &model{key: a.key + realPart}}
			for _, name := range a.names {
				lab.DNS.Set(t, name, lab.Internet)
			}
			lab.World.HTTPS(t, lab.At(lab.Internet, 443), api)

			projects := []*lab.User{u, u.In(u.Dir + "/second")}
			inBoth := func(args []string, turn string) {
				var runs []*lab.Process
				for i, project := range projects {
					project.Sh("git init -q; git commit -q --allow-empty -m " + turn)
					launch := []string{a.profile, "--name", fmt.Sprint("agent", i), "--args", "--"}
					word := fmt.Sprintf("word-of-%d_%s", i, turn)
					runs = append(runs, project.Start("lazaret-launch", slices.Concat(launch, args, []string{word})...))
					must(t, runs[i].Stdin.Close())
				}
				for _, run := range runs {
					run.Wait().Expect(0, "Untitled")
				}
			}
			inBoth(a.headless[:len(a.headless)-1], "first")
			inBoth(continuing[a.profile], "second")

			for i := range projects {
				if want := fmt.Sprintf("word-of-%d_first word-of-%[1]d_second", i); !slices.Contains(api.heard, want) {
					t.Errorf("no request held just %q: %q", want, api.heard)
				}
			}
			if at := slices.IndexFunc(api.heard, func(words string) bool {
				return strings.Contains(words, "of-0") && strings.Contains(words, "of-1")
			}); at >= 0 {
				t.Errorf("one request held both conversations: %s", api.heard[at])
			}
			u.NothingLeft()
			checkNothingIsShared(t, u, a.profile, "word-of-")
		})
	}
}

// checkNothingIsShared looks through the profile's layers for a text of a conversation, and for any SQLite database.
func checkNothingIsShared(t *testing.T, u *lab.User, profile, text string) {
	layers := u.Path("~/.local/share/lazaret/" + profile)
	search := `grep -rlsF "$2" "$1"; grep -rlsa '^SQLite format 3' "$1" | grep -E '\.(db|sqlite3?)$'`
	if found := u.Run("podman", "unshare", "sh", "-c", search, "sh", layers, text).Stdout; found != "" {
		t.Errorf("every sandbox of the profile shares:\n%s", found)
	}
}

func TestAKeyTypedIntoGeminiServesAnotherName(t *testing.T) {
	u := newWorkshop(t, lab.Podman4).loginWithImage(t, "gemini")
	const key = "AIzaTypedInside"
	api := &listener{model: &model{key: key}}
	lab.DNS.Set(t, "generativelanguage.googleapis.com", lab.Internet)
	lab.World.HTTPS(t, lab.At(lab.Internet, 443), api)

	screen := u.Terminal("")
	screen.Resize(120, 50)
	u.Config(`profiles.gemini.login = ""`) // as in the versions that kept it inside
	screen.Enter("lazaret-launch edit gemini -e LAZARET_GEMINI_AUTH=gemini-api-key -- gemini")
	screen.WaitFor("Enter Gemini API Key")
	screen.Paste(key)
	screen.WaitFor(key)
	lab.Eventually(t, "Gemini takes the key", func() bool {
		screen.Keys("Enter")
		return strings.Contains(screen.Screen(), "Type your message")
	})
	u.Launch("stop", "gemini-edit").Expect(0)
	u.Config("")
	u.Launch("gemini", "--name", "other", "--", "-p", "Hello").Expect(0, "moved the latest Gemini API login", "Untitled")
}
