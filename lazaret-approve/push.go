package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/proto/agentbroker"
	"lazaret/internal/proto/brokerapprover"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/event"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-approve/internal/hostexec"
	"lazaret/lazaret-approve/internal/prompt"
	"lazaret/policy/command"
	"lazaret/policy/push"
)

// asPush reports whether the request's command is a plain git push of the agent's work.
func (r *request) asPush() (push.Request, bool) {
	argv, err := command.Parse(r.subject)
	if err != nil {
		return push.Request{}, false
	}
	return push.Recognise(argv, r.branch())
}

// branch returns the agent's own, or "". A sandbox that was still starting when it was attached had none yet.
func (s *sandbox) branch() string {
	if s.manifest.Branch != "" {
		return s.manifest.Branch
	}
	now, _ := manifest.Read(s.dirs.Run, s.manifest.ID) // if it has ended, so have its requests
	return now.Branch
}

// push has the keeper work out the push, shows that, and runs that. No word of the sandbox's command line is run,
// and no rule approves it.
func (r *request) push(ctx context.Context, asked push.Request) brokerapprover.Result {
	r.kind = event.Push
	reply, err := clientkeeper.Call(r.dirs.Run, r.manifest.ID, clientkeeper.Request{Push: &asked})
	if err != nil {
		return r.refuse(agentbroker.Invalid, err)
	}
	plan := reply.Push
	dir, err := r.makeEmptyDir()
	if err != nil {
		return r.refuse(agentbroker.Unavailable, err)
	}
	defer os.RemoveAll(dir)
	steps, err := r.resolveSteps(plan.Steps, dir)
	if err != nil {
		return r.refuse(agentbroker.NotFound, err)
	}

	r.subject = fmt.Sprintf("push %.12s to %s on %s", plan.Commit, plan.Branch, plan.Remote)
	title := "Push these commits?"
	if plan.PullRequest != nil {
		title, r.subject = "Push these commits, and open a pull request?", r.subject+", with a pull request"
	}
	card := r.card(title, approve, deny, abort)
	card.Fields = append(card.Fields, pushFields(plan)...)
	if _, refusal := r.ask(ctx, card, ""); refusal != nil {
		return *refusal
	}
	var result brokerapprover.Result
	for _, step := range steps {
		result = r.execute(ctx, step, event.Event{Action: event.Approved, Subject: r.subject})
		if result.ExitCode == nil || *result.ExitCode != 0 {
			break
		}
		r.announce = func() error { return nil } // the broker is told once
	}
	return result
}

// resolveSteps finds each program on those parts of PATH that no sandbox can write.
func (r *request) resolveSteps(lines [][]string, dir string) ([]hostexec.Command, error) {
	var steps []hostexec.Command
	writable := r.writable()
	for _, argv := range lines {
		step, err := hostexec.Resolve(argv, dir, writable)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", filepath.Base(argv[0]), err)
		}
		if step.Planted() != "" {
			return nil, errPlantedGit
		}
		steps = append(steps, step.Unattended(dir, writable))
	}
	return steps, nil
}

var errPlantedGit = fail.New("a sandbox can write the first git, gh or glab on the host's PATH, so nothing was pushed",
	"start lazaret-approve with a PATH that leads into no project")

func pushFields(plan *clientkeeper.Push) []prompt.Field {
	var warnings []prompt.Field
	for _, text := range plan.Warnings {
		warnings = append(warnings, warning(text))
	}
	commits := plan.Commits
	if len(commits) == 0 {
		commits = []string{"(none that the remote is not known to have)"}
	}
	return slices.Concat(
		warnings,
		listFields("Remote", append([]string{plan.Remote}, plan.Addresses...), prompt.Exact),
		[]prompt.Field{{Label: "Branch", Text: fmt.Sprintf("%s, to commit %.12s", word(plan.Branch), plan.Commit)}},
		pullFields(plan.PullRequest),
		listFields("Risky", plan.Risks, prompt.Warning),
		listFields("Commits", commits, prompt.Exact),
		listFields("Files", plan.Stat, prompt.Exact),
	)
}

func pullFields(pr *push.PullRequest) []prompt.Field {
	if pr == nil {
		return nil
	}
	return slices.Concat(
		listFields("Into", []string{cmp.Or(pr.Base, "(the default branch)")}, prompt.Exact),
		listFields("Title", []string{pr.Title}, prompt.Exact),
		listFields("Body", strings.FieldsFunc(pr.Body, func(r rune) bool { return r == '\n' }), prompt.Exact),
	)
}

// listFields labels the first of lines.
func listFields(label string, lines []string, kind prompt.Kind) []prompt.Field {
	var fields []prompt.Field
	for _, line := range lines {
		fields, label = append(fields, prompt.Field{Label: label, Text: line, Kind: kind}), ""
	}
	return fields
}

// holdCommits lets a host command see a commit that the agent made a moment ago, and none that it makes from now on.
// The keeper holds the agent's refs until release has returned, or this process has ended.
func (s *sandbox) holdCommits() (release func(), err error) {
	if s.branch() == "" {
		return func() {}, nil
	}
	conn, _, _, err := clientkeeper.Open(s.dirs.Run, s.manifest.ID, clientkeeper.Request{Hold: true})
	if err != nil {
		return nil, fmt.Errorf("cannot collect the sandbox's commits: %w", err)
	}
	return func() {
		_ = conn.CloseWrite()
		_, _ = conn.Recv() // so that the next command's commits are not held back
		_ = conn.Close()
	}, nil
}
