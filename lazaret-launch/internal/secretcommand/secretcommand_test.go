package secretcommand

import (
	"strings"
	"testing"

	"lazaret/internal/plan"
)

func TestAValueIsOneLineOfOutput(t *testing.T) {
	for script, want := range map[string]string{
		`printf '\357\273\277 token\r\n'`: "token", "pwd": "/", "echo token; exit 3": "exit status 3",
		"true": "printed nothing", "echo token; echo more": "several lines", "yes token": "more than 16 KiB",
	} {
		secrets := []plan.Secret{{Name: "KEY", Command: []string{"sh", "-c", script}}}
		err := Run(secrets)
		if err == nil && secrets[0].Value != want {
			t.Errorf("%s gave %q", script, secrets[0].Value)
		}
		if err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "token")) {
			t.Errorf("%s: %v", script, err)
		}
	}
}
