//go:build long

package agents

import "testing"

// These three take up to twenty seconds for each start. TestAgents gives each a follow-up too, in one sandbox.
func TestTheOtherAgentsContinueTheirOwnConversations(t *testing.T) {
	continueConversations(t, agents[2:])
}
