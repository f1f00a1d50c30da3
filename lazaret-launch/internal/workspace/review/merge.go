package review

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/lazaret-launch/internal/workspace/transaction"
	"lazaret/policy/gitconfig"
)

// MergeOptions says what Merge merges, and how it asks.
type MergeOptions struct {
	Selection
	Squash bool     // make one commit of the user's; Only implies it
	Doubts []string // reasons to ask, whatever the result
	// Judge returns a further one, such as tests that fail on the result, or "". It may be nil.
	Judge   func(outcome.Candidate) (string, error)
	Test    string // the project's command
	Confirm func() error
	// Attended says that somebody can answer. Work that is new since the last diff then asks too.
	Attended bool
	// OneOfSeveral leaves the advice on what comes next to the caller.
	OneOfSeveral bool
}

// Merge brings the agent's commits into the user's HEAD, whole or not at all. It runs no hook, and no filter before
// the user has agreed.
func (r *Review) Merge(ctx context.Context, options MergeOptions) error {
	s := r.Latest
	host := s.Repos[0].Host
	r.startListing(ctx, s.Repos[0], host.Head) // the risk check will need it
	items, err := s.Items(ctx)
	if err != nil {
		return err
	}
	res, err := r.newResult(ctx, readOnly(host), items, options.Selection)
	if err != nil {
		return err
	}
	if len(res.spans) == 0 {
		branch := cmp.Or(res.chosen.Ref, s.Names().Branch())
		what := "every commit"
		if res.chosen.Absorbed {
			what = "every change"
		}
		r.Tell("nothing to merge: you have " + what + " on " + shadow.Display(branch))
		r.afterMerge(ctx, items, res, options.OneOfSeveral)
		return nil
	}
	res.spans[0].squashed = res.spans[0].squashed || options.Squash
	if err := cmp.Or(idle(host), res.refusal, r.obeyMergeFF(res)); err != nil {
		return fmt.Errorf("nothing was merged, because %w", err)
	}
	moves, err := r.planMoves(ctx, res)
	if err != nil {
		return err
	}
	if err := r.agree(ctx, res, options); err != nil {
		return err
	}
	count, _ := host.Line(ctx, append([]string{"rev-list", "--count"}, res.spans[0].commitRange()...)...)
	commits, _ := strconv.Atoi(count) // only for the message
	if err := r.apply(ctx, res, moves); err != nil {
		return err
	}
	what := "merged " + shadow.Count(commits, "commit")
	if len(options.Only) > 0 {
		what = "took a part of " + shadow.Count(commits, "commit")
	} else if options.Squash {
		what = "squashed " + shadow.Count(commits, "commit")
	}
	r.Tell(fmt.Sprintf("%s from %s into %s, now at %s (%s)",
		what, shadow.Display(res.chosen.Ref), shadow.Display(cmp.Or(host.Branch, "HEAD")),
		hostgit.Short(moves[0].commit), shadow.Count(len(moves[0].changes), "file")))
	if len(options.Only) > 0 {
		return nil
	}
	r.forgetSeen(options.Branch)
	r.afterMerge(ctx, items, res, options.OneOfSeveral)
	return nil
}

func (r *Review) agree(ctx context.Context, res *result, options MergeOptions) error {
	risky, passing, err := r.risks(ctx, res.spans)
	if err != nil {
		return err
	}
	doubts, err := res.doubts(ctx, options)
	if err != nil {
		return err
	}
	news := r.newSinceSeen(ctx, res)
	if news != "" {
		r.Tell(news)
	}
	if len(passing) > 0 {
		r.Tell("only the commits in between hold these, and they come along:\n" + shortened(passing))
	}
	if len(risky) > 0 {
		r.Tell("this merge brings files that your machine may act on unasked:\n" + strings.Join(risky, "\n"))
	}
	for _, doubt := range doubts {
		r.Tell(doubt)
	}
	if len(risky)+len(doubts) > 0 || news != "" && options.Attended {
		return options.Confirm()
	}
	return nil
}

func (res *result) doubts(ctx context.Context, options MergeOptions) (doubts []string, err error) {
	doubts = slices.Clone(options.Doubts)
	if options.Judge != nil {
		candidate, err := res.candidate(ctx, options.Test)
		if err != nil {
			return nil, err
		}
		if doubt, err := options.Judge(candidate); err != nil {
			return nil, err
		} else if doubt != "" {
			doubts = append(doubts, doubt)
		}
	}
	if signs(res.chosen.Repo.Host) && !res.spans[0].squashed {
		doubts = append(doubts, "you sign your commits, and the agent's are not signed by you; "+
			"--squash makes one that is")
	}
	return doubts, nil
}

func signs(host *hostgit.Repo) bool { return gitconfig.True(host.Config, "commit.gpgsign") }

// obeyMergeFF refuses a merge commit, or adds one, as git merge would.
func (r *Review) obeyMergeFF(res *result) error {
	host := res.chosen.Repo.Host
	if res.spans[0].squashed || res.refusal != nil || host.Head == "" {
		return nil
	}
	switch wish := gitconfig.FastForward(host.Config, shadow.Display(host.Branch)); {
	case wish == gitconfig.OnlyForward && len(res.joins) > 0:
		return fail.New("your branch has moved on, and your git settings allow only fast-forwards (merge.ff)",
			"take it as one commit: lazaret-launch merge "+r.Name+" --squash\nor have the agent rebase")
	case wish == gitconfig.NeverForward && len(res.joins) == 0:
		res.start, res.joins = host.Head, []joinStep{{res.start + "^{tree}", res.chosen}}
	}
	return nil
}

// newHead makes the commits that the merge adds, and returns the last.
func (r *Review) newHead(ctx context.Context, res *result) (string, error) {
	top := res.spans[0]
	host := top.repo.Host
	var sign []string
	if signs(host) {
		sign = []string{"-S"}
	}
	if !top.squashed {
		return res.commit(ctx, host.Git, sign...)
	}
	message, err := r.squashMessage(ctx, res)
	if err != nil {
		return "", err
	}
	return commitTree(ctx, host.Git, message, top.to+"^{tree}", []string{host.Head}, sign...)
}

func (r *Review) apply(ctx context.Context, res *result, moves []*move) (err error) {
	host := moves[0].repo.Host
	if moves[0].commit, err = r.newHead(ctx, res); err != nil {
		return fmt.Errorf("nothing was merged: %w", err)
	}
	options := transaction.Options{
		StateDir: r.Dirs.State, Top: r.Project, What: "merge",
		Shelters: []string{host.GitDir, r.store.Dir}, Exposed: r.Exposed(), Tell: r.Tell,
	}
	return transaction.Run(ctx, options, func(t *transaction.Transaction) error {
		for _, m := range moves {
			if err := m.prepare(ctx, t, "merge "+shadow.Display(res.chosen.Ref)); err != nil {
				return fmt.Errorf("%s%w", m.repo.Label(), err)
			}
		}
		if err := t.Apply(ctx); err != nil {
			return err
		}
		for _, m := range moves {
			if err := m.refresh(ctx); err != nil {
				return fmt.Errorf("%s%w", m.repo.Label(), err)
			}
		}
		return nil
	})
}

func (r *Review) afterMerge(ctx context.Context, items []shadow.Item, res *result, oneOfSeveral bool) {
	for _, name := range res.stay {
		r.Tell("submodule " + escape.Text(name) + " stays where it is; `git submodule update` moves it afterwards")
	}
	r.mentionOthers(ctx, items, res)
	s := r.Latest
	if s.Mode != shadow.Checkout {
		return
	}
	left, err := r.uncommitted(ctx, s)
	enter := "lazaret-launch " + r.store.Profile + " --branch --name " + r.Name
	if r.Running {
		enter = "lazaret-launch exec " + r.Name
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		r.Tell("warning: cannot tell whether the checkout holds uncommitted work: " + err.Error())
	case len(left.spans)+len(left.unread) > 0:
		r.Tell("the checkout also holds uncommitted work, which a merge leaves there; to commit it:\n" +
			enter + " -- sh -c 'git add -A && git commit -m wip'")
	case !r.Running && !oneOfSeveral:
		r.Tell("once you are done with its checkout: lazaret-launch discard " + r.Name)
	}
}

func idle(host *hostgit.Repo) error {
	for _, mark := range []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"} {
		if _, err := os.Lstat(filepath.Join(host.GitDir, mark)); err == nil {
			return fail.New("a merge, rebase or cherry-pick is under way in "+host.Top,
				"finish or abort it first; `git status` says how")
		}
	}
	return nil
}

func list(paths []string) string {
	lines := make([]string, len(paths))
	for i, name := range paths {
		lines[i] = escape.Text(name)
	}
	return shortened(lines)
}

// shortened takes lines that are escaped already.
func shortened(lines []string) string { return strings.Join(atMost(maxListed, lines), "\n") }

// atMost says in a further line how many it leaves out.
func atMost(most int, lines []string) []string {
	if more := len(lines) - most; more > 0 {
		return append(slices.Clip(lines[:most]), fmt.Sprintf("and %d more", more))
	}
	return lines
}
