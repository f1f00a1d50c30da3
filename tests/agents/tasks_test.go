package agents

import (
	"regexp"
	"strings"
	"testing"

	"lazaret/tests/lab"
)

// Each text starts with a dash, which the agent must not take for a flag.
const (
	firstTask = "--- Install the package, and commit what it prints"
	followUp  = "--- Now add a line"

	firstReport  = "The package is installed."
	secondReport = "The line is added."
)

// taskMove plays a task and its follow-up. It knows the follow-up only within the first task's conversation.
func taskMove(body string, results int) (command, words string, isTask bool) {
	switch {
	case strings.Contains(body, breakingTask):
		return mendingMove(body, results)
	case !strings.Contains(body, firstTask):
		return jobMove(body, results)
	case results == 0:
		const install = "npm install --no-audit --prefix /tmp/tools greeter && /tmp/tools/node_modules/.bin/greeter >out.txt"
		return install + " && git add out.txt && git commit -qm Install", "Untitled", true
	case !strings.Contains(body, followUp):
		return "", firstReport, true
	case results == 1:
		return "echo more >>out.txt && git commit -qam More", "Untitled", true
	}
	return "", secondReport, true
}

// checkTask gives an agent a task and a follow-up, with no approver and nothing configured but a key.
func checkTask(t *testing.T, w workshop, u *lab.User, a agent, m *model) {
	u.Config("")
	u.Sh("git init -q; git commit -q --allow-empty -m First")
	lab.DNS.Set(t, "registry.npmjs.org", lab.OtherInternet)
	w.registry.publish(t, "greeter", "1.0.0")
	_, before := m.heard()

	name := strings.TrimSpace(u.Launch(a.profile, "--task", firstTask).Expect(0).Stdout)
	u.Launch("logs", "-f", name).Expect(0, "npm install --no-audit", firstReport)
	u.Launch("wait", name).Expect(0)
	u.Launch(a.profile, "--name", name, "--task", followUp).Expect(0)
	t.Log(u.Launch("logs", "-f", name).Expect(0, secondReport))
	u.Launch("wait", name).Expect(0)

	page := u.Launch("show", name).Expect(0, "last word  "+secondReport, "follow-up  "+followUp).Stdout
	if t.Log(page); !regexp.MustCompile(`(?m)^used .* \d+ (tokens|premium requests)`).MatchString(page) {
		t.Error("show has no usage")
	}
	u.Launch("merge", name).Expect(0)
	if got := u.Sh("cat out.txt; git log --format=%s; ls -A"); got != "greeter 1.0.0\nmore\nMore\nInstall\nFirst\n.git\nout.txt" {
		t.Errorf("the agent's file, its commits, and the project's files:\n%s", got)
	}
	_, all := m.heard()
	if !strings.Contains(all[len(before):], "This is a private checkout") {
		t.Error("the model was not told where it is")
	}
}
