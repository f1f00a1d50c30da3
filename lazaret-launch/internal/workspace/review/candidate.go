package review

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/policy/testfiles"
)

// maxTestFiles bounds the names beside a verdict.
const maxTestFiles = 8

// Candidate stores what a merge would produce in the user's repository, as a commit that no ref holds.
// It returns nil if there is nothing to merge, with the obstacle if there is one. test is the project's command.
func (r *Review) Candidate(ctx context.Context, test string) (c *outcome.Candidate, obstacle, err error) {
	items, err := r.Latest.Items(ctx)
	if err != nil {
		return nil, nil, err
	}
	res, err := r.newResult(ctx, readOnly(r.Latest.Repos[0].Host), items, Selection{})
	if err != nil {
		return nil, nil, err
	}
	if len(res.spans) == 0 || res.refusal != nil {
		return nil, res.refusal, nil
	}
	candidate, err := res.candidate(ctx, test)
	return &candidate, nil, err
}

func (res *result) candidate(ctx context.Context, test string) (c outcome.Candidate, err error) {
	top := res.spans[0]
	host := top.repo.Host
	c = outcome.Candidate{Head: host.Head, Branch: shadow.Display(host.Branch), Tip: res.chosen.ID, Commit: top.to}
	if c.Tree, err = host.Line(ctx, "rev-parse", "--verify", top.to+"^{tree}"); err != nil {
		return c, err
	}
	if c.Tree == top.to {
		c.Commit, err = commitTree(ctx, asLazaret(host.Git), "To be tested", c.Tree, []string{c.Head, c.Tip}, unsigned)
		if err != nil {
			return c, err
		}
	}
	for _, change := range top.changes {
		if testfiles.Affects(change.Path, change.Old.Mode == changes.Absent, test) {
			c.TestFiles = append(c.TestFiles, escape.Text(change.Path))
		}
	}
	c.TestFiles = atMost(maxTestFiles, c.TestFiles)
	return c, nil
}

const unsigned = "--no-gpg-sign"

// asLazaret is for commits that no branch gets.
func asLazaret(git hostgit.Git) hostgit.Git {
	return git.Set("user.name=Lazaret", "user.email=lazaret@localhost")
}

// commitTree passes over a parent that is "".
func commitTree(ctx context.Context, git hostgit.Git, message, tree string, parents []string, flags ...string) (
	string, error,
) {
	args := slices.Concat([]string{"commit-tree", tree}, flags)
	for _, parent := range parents {
		if parent != "" {
			args = append(args, "-p", parent)
		}
	}
	return git.Input(strings.TrimSpace(message)+"\n").Line(ctx, args...)
}

// Snapshot stores all of the work, committed or not, as a commit that no ref holds.
func (r *Review) Snapshot(ctx context.Context) (string, error) {
	s := r.Latest
	left, err := r.uncommitted(ctx, s)
	if err != nil {
		return "", err
	}
	if len(left.spans) == 0 || left.spans[0].repo != s.Repos[0] {
		return standsOn(ctx, s, s.Repos[0])
	}
	part := left.spans[0] // its git runs in a sandbox
	var known []string
	if part.repo.Host.Has(ctx, part.from) {
		known = []string{part.from}
	}
	id, err := commitTree(ctx, asLazaret(part.git), "What "+r.Name+" has not committed", part.to, known, unsigned)
	if err != nil || !hostgit.IsID(id) {
		return "", errors.Join(err, errors.New("git made no commit of the uncommitted work"))
	}
	return id, part.repo.Host.Receive(ctx, part.git, r.Name, []string{id}, known)
}

// Summary is Diff in short. It does not count as having seen the work.
func (r *Review) Summary(ctx context.Context) (summary launchreview.Summary, err error) {
	const statWidth, mostCommits = 68, 1000
	summary = launchreview.Summary{Log: []string{}, Stat: []string{}, Risks: []string{}}
	items, err := r.Latest.Items(ctx)
	if err != nil {
		return summary, err
	}
	res, err := r.preview(ctx, items, Selection{})
	if err != nil || len(res.spans) == 0 {
		return summary, err
	}
	if res.refusal != nil {
		summary.Obstacle = strings.Join(escapedLines(res.refusal.Error()), "\n")
	}
	top := res.spans[0]
	args := []string{"log", "--no-show-signature", "--reverse", "--format=%h %<(200,trunc)%s",
		"-n" + strconv.Itoa(mostCommits)}
	log, err := top.git.Run(ctx, append(args, top.commitRange()...)...)
	if err != nil {
		return summary, err
	}
	stat, err := top.git.Run(ctx, "diff-tree", "-r", "--find-renames", "--stat="+strconv.Itoa(statWidth),
		"--stat-count="+strconv.Itoa(mostCommits), "--no-ext-diff", "--no-textconv", top.from, top.to)
	if err != nil {
		return summary, err
	}
	risky, _, err := r.risks(ctx, res.spans)
	summary.Log, summary.Stat, summary.Risks = escapedLines(log), escapedLines(stat), append(summary.Risks, risky...)
	return summary, err
}

func escapedLines(untrusted string) []string {
	lines := []string{}
	for line := range strings.Lines(untrusted) {
		lines = append(lines, escape.Text(strings.TrimSpace(line)))
	}
	return lines
}
