//go:build long

package agents

import "testing"

// These three take up to twenty seconds for each start.
func TestTheOtherAgents(t *testing.T) { firstLaunches(t, agents[2:]) }

func TestTheOtherAgentsContinueTheirOwnConversations(t *testing.T) {
	continueConversations(t, agents[2:])
}
