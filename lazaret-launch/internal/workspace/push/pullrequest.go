package push

import (
	"cmp"
	"context"
	"os/exec"
	"strconv"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	policy "lazaret/policy/push"
)

// addPullRequest words the request after the commits. It is sent as it is shown: escaped, and cut to a length.
// from is the user's branch at the launch, and the request's base if the remote has it.
func (u *update) addPullRequest(ctx context.Context, plan *clientkeeper.Push, from, start string) error {
	pr := &policy.PullRequest{}
	theirs := "refs/remotes/" + u.remote.name + "/" + shadow.Display(from)
	if refs, _ := u.host.ReadRefs(ctx, theirs); from != "" && len(refs) > 0 && refs[0].Name == theirs {
		pr.Base = shadow.Display(from)
	}
	if pr.Base == plan.Branch {
		return fail.New("a pull request needs a branch other than "+pr.Base, "name one with --as")
	}
	args := []string{"log", "-z", "--no-show-signature", "--no-merges", "--first-parent", "--reverse", "--format=%B"}
	args = append(args, "--max-count="+strconv.Itoa(maxBodyLines), u.commit)
	if start != "" {
		args = append(args, "^"+start)
	}
	messages, err := u.host.Fields(ctx, args...)
	if err != nil || len(messages) == 0 {
		return cmp.Or(err, fail.New("there is no commit for a pull request", "commit first"))
	}
	title, body, _ := strings.Cut(messages[0], "\n")
	if len(messages) > 1 {
		body = ""
		for _, message := range messages {
			subject, _, _ := strings.Cut(message, "\n")
			body += "- " + subject + "\n"
		}
	}
	pr.Title, pr.Body = cmp.Or(plainText(title), plan.Branch), plainText(body)

	isInstalled := func(program string) bool {
		_, err := exec.LookPath(program)
		return err == nil
	}
	plan.PullRequest = pr
	plan.Steps = append(plan.Steps, pr.Command(u.remote.addresses[0], plan.Branch, isInstalled))
	return nil
}

func plainText(untrusted string) string {
	all := lines(strings.TrimSpace(untrusted))
	all = all[:min(len(all), maxBodyLines)]
	for i, line := range all {
		// GitLab obeys a line such as /merge, and glab opens an editor for a lone dash.
		if all[i] = escape.Text(line); strings.HasPrefix(line, "/") || line == "-" {
			all[i] = `\` + all[i]
		}
	}
	return strings.Join(all, "\n")
}
