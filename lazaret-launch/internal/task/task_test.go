package task

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"lazaret/internal/plan"
)

func TestCommand(t *testing.T) {
	const text = `-x "{task}" $(a) {home}` + "\n"
	plain, first, next := []string{"{task}"}, []string{"--prompt={task}"}, []string{"-c", "{task}"}
	for _, c := range []struct {
		p        plan.Plan
		followUp bool
		want     []string
	}{
		{plan.Plan{Command: []string{"a"}, TaskArgs: first, FollowUpArgs: next}, false, []string{"a", "--prompt=" + text}},
		{plan.Plan{Command: []string{"a"}, TaskArgs: first, FollowUpArgs: next}, true, []string{"a", "-c", text}},
		{plan.Plan{Command: []string{"a"}, TaskArgs: plain, FollowUpArgs: plain}, true, []string{"a", text}},
		{plan.Plan{TaskArgs: plain}, false, []string{"/bin/sh", "-c", "--", text}},
		{plan.Plan{Command: []string{"a"}}, false, nil},
	} {
		if got, err := Command(c.p, text, c.followUp); !slices.Equal(got, c.want) || (err != nil) != (c.want == nil) {
			t.Errorf("got %q and %v, want %q", got, err, c.want)
		}
	}
}

func TestCheckText(t *testing.T) {
	for text, valid := range map[string]bool{
		"x": true, "\xff": true, "": false, "\t\n": false, "a\x00": false, strings.Repeat("x", MaxText+1): false,
	} {
		if err := CheckText(text); (err == nil) != valid {
			t.Errorf("%.10q: %v", text, err)
		}
	}
}

func TestNames(t *testing.T) {
	for text, want := range map[string]string{
		"Please fix the flaky login test, and tell me why": "fix-flaky-login-test", "修正する": "task", "--rm -rf": "rm-rf",
	} {
		if got := slices.Collect(Names(text))[:2]; got[0] != want || got[1] != want+"-2" {
			t.Errorf("%q gives %q", text, got)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.StringMatching(`[a-zA-Z ./-]{0,80}`)).Draw(t, "text")
		for name := range Names(text) {
			if err := plan.CheckName("sandbox", name+"-9999"); err != nil || name[0] == '-' {
				t.Fatalf("%q: %v", name, err)
			}
			break
		}
	})
}

func TestTheBriefingPromisesOnlyWhatTheSandboxHas(t *testing.T) {
	full := plan.Plan{Branch: true, Escalation: plan.Escalation{Enabled: true}}
	bare := plan.Plan{Egress: plan.Egress{Mode: "none"}}
	for _, words := range []string{"private checkout", "lazaret-escalate push", "does not resolve", "Nobody is watching"} {
		if !strings.Contains(Briefing(full, true)[0].Content, words) || strings.Contains(Briefing(bare, false)[0].Content, words) {
			t.Errorf("%q is in the wrong briefing", words)
		}
	}
}

func TestRunsAsScript(t *testing.T) {
	for command, want := range map[string]bool{
		"": true, "sh -c": true, "/bin/bash -ec --": true, "env A=1 python3 -c": true, "node -e": true,
		"aider --message": false, "agent -c": false, "sh -c script name": false,
	} {
		text := []string{plan.TaskToken}
		if got := RunsAsScript(plan.Plan{Command: strings.Fields(command), TaskArgs: text, FollowUpArgs: text}); got != want {
			t.Errorf("%q: got %v", command, got)
		}
	}
}
