//go:build long

package agents

import "testing"

func TestTheOtherAgentsKeepTheirLoginsOutside(t *testing.T) {
	checkLogins(t, "gemini", "opencode", "copilot")
}
