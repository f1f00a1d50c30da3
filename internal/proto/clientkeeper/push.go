package clientkeeper

import "lazaret/policy/push"

// Push is one push, worked out once: what the user is shown, and the commands that do exactly that.
// Text from commits and paths is the sandbox's, and must be escaped on its way to a terminal.
type Push struct {
	Remote    string   `json:"remote"`
	Addresses []string `json:"addresses"` // without logins
	Branch    string   `json:"branch"`    // on the remote
	Commit    string   `json:"commit"`

	Warnings []string `json:"warnings,omitempty"` // to be said loudly
	Commits  []string `json:"commits,omitempty"`  // those that the remote is not known to have, newest first
	Stat     []string `json:"stat,omitempty"`
	Risks    []string `json:"risks,omitempty"`

	PullRequest *push.PullRequest `json:"pull_request,omitempty"`

	// Steps are command lines, to be run in order and outside any work tree. The last is the push itself,
	// or else it opens the pull request.
	Steps [][]string `json:"steps"`
}
