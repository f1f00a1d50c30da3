package agents

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"lazaret/tests/lab"
)

// agent is what a test must know of one built-in profile.
type agent struct {
	profile  string
	variable string   // on the host, for the key
	key      string   // in the vendor's form
	names    []string // of its API
	ready    string   // on its screen once it takes a task
	headless []string // further arguments that give it one task with no terminal
	extra    string   // a name that it asks for at the start, and can do without
}

const task = "Follow the script"

var agents = []agent{
	{
		profile: "claude", variable: "ANTHROPIC_API_KEY", key: "sk-ant-api03-", names: []string{"api.anthropic.com"},
		ready: "bypass permissions on", headless: []string{"-p", task},
	}, {
		profile: "codex", variable: "OPENAI_API_KEY", key: "sk-proj-", names: []string{"api.openai.com"},
		ready: "YOLO mode", headless: []string{"exec", task}, extra: "raw.githubusercontent.com",
	}, {
		profile: "copilot", variable: "COPILOT_GITHUB_TOKEN", key: "github_pat_", names: []string{"api.github.com", "api.individual.githubcopilot.com"},
		ready: "Allow All", headless: []string{"-p", task},
	}, {
		profile: "gemini", variable: "GEMINI_API_KEY", key: "AIza", names: []string{"generativelanguage.googleapis.com"},
		ready: "Type your message", headless: []string{"-p", task},
	}, {
		profile: "opencode", variable: "ANTHROPIC_API_KEY", key: "sk-ant-api03-", names: []string{"api.anthropic.com"},
		ready: "Ask anything", headless: []string{"run", task}, extra: npmMirror,
	},
}

// realPart is the part of each key that no sandbox may ever see.
const realPart = "Real0Key1Kept2On3The4Host5"

func TestAgents(t *testing.T) { firstLaunches(t, agents[:2]) }

// firstLaunches gives each agent its first launch, on a terminal, with nothing configured but a key. The agent must come
// straight to its prompt, commit a file, and get a host command approved.
func firstLaunches(t *testing.T, chosen []agent) {
	w := newWorkshop(t, lab.Podman4)
	for _, a := range chosen {
		t.Run(a.profile, func(t *testing.T) {
			u := w.login(t)
			u.Launch("build", a.profile, "--base", base, "--agent-version", pinned(t, u, a.profile)).Expect(0, "on Node 24")
			u.Setenv(a.variable, a.key+realPart)
			u.WriteFile("~/bin/host-only", "#!/bin/sh\necho \"greeting-from-$USER\"\n")
			u.PrependPath("~/bin")
			u.Sh("git init -q; git commit -q --allow-empty -m First")
			u.Config(fmt.Sprintf("profiles.%s.env.NPM_CONFIG_REGISTRY = 'https://%s'", a.profile, npmMirror))
			m := newModel(t, a.key+realPart, a.names...)

			approver := u.Terminal("lazaret-approve")
			approver.WaitFor("Lazaret approver")
			screen := u.Terminal("")
			screen.Resize(120, 50)
			screen.Enter("lazaret-launch " + a.profile)
			t.Cleanup(func() {
				if t.Failed() || testing.Verbose() {
					t.Logf("the agent:\n%s\nthe approver:\n%s\nthe log:\n%s", screen.Screen(), approver.Screen(), u.Launch("log").Stdout)
				}
			})
			asksForExtra := func(card string) bool {
				return a.extra != "" && strings.Contains(card, "[A]") && regexp.MustCompile(`Name +`+a.extra).MatchString(card)
			}
			// attend plays the user at the approver until done says so.
			// It waits for each answer to be taken, since a second press could land on the next card.
			attend := func(what string, done func() bool) {
				lab.Eventually(t, what, func() bool {
					switch card := approver.Screen(); {
					case !strings.Contains(card, "[A]"):
					case strings.Contains(card, "The script needs the host"):
						approver.Keys("a")
						approver.WaitGone("The script needs the host")
					case asksForExtra(card):
						approver.Keys("d")
						approver.WaitUntil("no longer asks for "+a.extra, func(card string) bool { return !asksForExtra(card) })
					default:
						t.Fatal("the approver has a prompt that the script did not cause")
					}
					return done()
				})
			}
			shows := func(text string) func() bool { return func() bool { return strings.Contains(screen.Screen(), text) } }

			attend("the agent's prompt", shows(a.ready))
			var pasted time.Time
			attend("the pasted task", func() bool {
				if !shows(task)() && time.Since(pasted) > 10*time.Second { // one that is still starting may drop it
					screen.Paste(task)
					pasted = time.Now()
				}
				return shows(task)()
			})
			lab.Eventually(t, "the agent takes the task", func() bool { // one that is still starting may drop the key
				screen.Keys("Enter")
				credentials, _ := m.heard()
				return len(credentials) > 0
			})
			attend("the end of the script", shows(closingWords))
			t.Log(screen.Screen())
			u.Launch("stop", a.profile).Expect(0)
			checkWork(t, u, a, m)
			checkNothingIsShared(t, u, a.profile, task)

			// Once more with further arguments and no terminal, in a private checkout of another project.
			u = u.In(u.Dir + "/second")
			u.Sh("git init -q; git commit -q --allow-empty -m First")
			run := u.Start("lazaret-launch", append([]string{a.profile, "--branch", "--args", "--"}, a.headless...)...)
			must(t, run.Stdin.Close())
			attend("the run with no terminal", func() bool { return !run.Running() })
			run.Wait().Expect(0, closingWords)
			if got := u.Sh("git show lazaret/agent-" + a.profile + ":note.txt; ls -A"); got != "written by the agent\n.git" {
				t.Errorf("the agent's file, and the project's files:\n%s", got)
			}

			approver.Keys("C-c")
			approver.WaitFor(lab.Prompt)
			checkTask(t, w, u.In(u.Dir+"/third"), a, m)
		})
	}
}

func checkWork(t *testing.T, u *lab.User, a agent, m *model) {
	branch := "lazaret/agent-" + a.profile
	if got := u.Sh(fmt.Sprintf("git log --format=%%s %s; git show %[1]s:note.txt; git log --format=%%s main; ls -A", branch)); got !=
		"Add a note\nFirst\nwritten by the agent\nFirst\n.git\nnote.txt" {
		t.Errorf("the agent's branch, the user's branch and the project's files:\n%s", got)
	}
	credentials, bodies := m.heard()
	for _, credential := range credentials {
		if !strings.HasSuffix(credential, m.key) {
			t.Errorf("the API was sent %q, not the real key", credential)
		}
	}
	for _, text := range []string{"committed-42", "greeting-from-" + u.Getenv("USER")} {
		if !strings.Contains(bodies, text) {
			t.Errorf("the model was never told %q", text)
		}
	}
	if !regexp.MustCompile(a.variable + `=[\w-]{16}`).MatchString(bodies) {
		t.Errorf("the search inside found no placeholder in %s, so it would not have found the key", a.variable)
	}
	if strings.Contains(bodies, realPart) {
		t.Error("the real key was in an environment inside")
	}
	if found := u.Run("podman", "unshare", "grep", "-rlsF", realPart, u.Home, u.Project).Stdout; found != "" {
		t.Errorf("the real key was stored in:\n%s", found)
	}
}

// pinned returns the version that packages.txt gives for a profile's package.
func pinned(t *testing.T, u *lab.User, profile string) string {
	name := regexp.MustCompile(`"package": "(.*)"`).FindStringSubmatch(u.Launch("check", profile, "--json").Expect(0).Stdout)[1]
	version := regexp.MustCompile(`(?m)^` + name + `@([\d.]+)$`).FindStringSubmatch(u.ReadFile(lab.Checkout() + "/tests/agents/packages.txt"))
	if version == nil {
		t.Fatalf("packages.txt pins no version of %s", name)
	}
	return version[1]
}
