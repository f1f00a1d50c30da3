// Package push decides which host commands are requests to push the agent's work.
//
// Such a request never runs as it was written. It is answered by a push of one commit id to a configured remote.
package push

import (
	"path"
	"slices"
	"strings"
)

// Request is what a plain `git push` asks for. The sandbox chose every field but Force.
type Request struct {
	Remote  string `json:"remote,omitempty"`  // "" for the default one
	Current bool   `json:"current,omitempty"` // the branch that the agent is on, rather than its own
	Target  string `json:"target,omitempty"`  // the remote's branch; "" for one of the same name
	Pull    bool   `json:"pull,omitempty"`    // then open a pull request
	Force   bool   `json:"force,omitempty"`   // the user lets it drop commits that are not the agent's
}

// Command is the host command that asks for a push of the agent's own branch, whatever that is called.
func Command(remote string) []string {
	if remote == "" {
		return []string{"git", "push", ownBranch}
	}
	return []string{"git", "push", ownBranch, "--", remote}
}

// PullCommand is Command for a push that a pull request follows.
func PullCommand(remote string) []string { return slices.Insert(Command(remote), 2, thenPull) }

// ownBranch is no option of git's, so that a host which does not know this request pushes nothing.
const ownBranch = "--lazaret-branch"

// thenPull is none either.
const thenPull = "--lazaret-pull-request"

// plainOptions do not change which commit goes where. Whether the update is forced is worked out on the host.
const plainOptions = `-u --set-upstream -f --force --force-with-lease --force-if-includes -q --quiet -v --verbose
	--progress --no-progress --porcelain --verify --no-verify --atomic --no-tags --no-follow-tags`

// Recognise reports whether argv is a plain `git push` of the agent's work. branch is the agent's own, in short form.
func Recognise(argv []string, branch string) (Request, bool) {
	if branch == "" || len(argv) < 2 || path.Base(argv[0]) != "git" || argv[1] != "push" {
		return Request{}, false
	}
	args, pull := argv[2:], len(argv) > 2 && argv[2] == thenPull
	if pull {
		args = args[1:]
	}
	words, own, plain := operands(args)
	if !plain || len(words) > 2 {
		return Request{}, false
	}
	request := Request{Current: !own, Pull: pull}
	if len(words) > 0 {
		request.Remote = words[0]
	}
	if len(words) < 2 {
		return request, true
	}
	source, target, _ := strings.Cut(strings.TrimPrefix(words[1], "+"), ":")
	request.Current, request.Target = source == "HEAD" || source == "@", strings.TrimPrefix(target, "refs/heads/")
	named := slices.Contains([]string{branch, "heads/" + branch, "refs/heads/" + branch}, source)
	return request, request.Current || named
}

func operands(args []string) (words []string, own, plain bool) {
	for i, arg := range args {
		switch {
		case arg == "--":
			return append(words, args[i+1:]...), own, true
		case arg == ownBranch:
			own = true
		case !strings.HasPrefix(arg, "-"):
			words = append(words, arg)
		case !isPlainOption(arg):
			return nil, false, false
		}
	}
	return words, own, true
}

func isPlainOption(arg string) bool {
	bundled := len(arg) > 1 && strings.Trim(arg[1:], "ufqv") == ""
	withLease := strings.HasPrefix(arg, "--force-with-lease=")
	return bundled || withLease || slices.Contains(strings.Fields(plainOptions), arg)
}
