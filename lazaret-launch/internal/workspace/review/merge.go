package review

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/lazaret-launch/internal/workspace/transaction"
	"lazaret/policy/gitconfig"
)

// MergeOptions says what Merge merges, and how it asks.
type MergeOptions struct {
	Branch  string // one of the agent's other branches
	Confirm func() error
	// Attended says that somebody can answer. Work that is new since the last diff then asks too.
	Attended bool
}

// Merge brings the agent's commits into the user's HEAD, whole or not at all. It runs no hook, and no filter before
// the user has agreed.
func (r *Review) Merge(ctx context.Context, options MergeOptions) error {
	s := r.shadows[0]
	host := s.Repos[0].Host
	r.startListing(ctx, s.Repos[0], host.Head) // the risk check will need it
	items, err := s.Items(ctx)
	if err != nil {
		return err
	}
	res, err := r.newResult(ctx, readOnly(host), items, options.Branch)
	if err != nil {
		return err
	}
	if len(res.spans) == 0 {
		branch := cmp.Or(res.chosen.Ref, s.Names().Branch())
		r.Tell("nothing to merge: you have every commit on " + shadow.Display(branch))
		r.afterMerge(ctx, items, res)
		return nil
	}
	if err := cmp.Or(idle(host), res.refusal); err != nil {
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
	r.Tell(fmt.Sprintf("merged %s from %s into %s, now at %s (%s)",
		shadow.Count(commits, "commit"), shadow.Display(res.chosen.Ref), shadow.Display(cmp.Or(host.Branch, "HEAD")),
		hostgit.Short(moves[0].commit), shadow.Count(len(moves[0].changes), "file")))
	r.forgetSeen(options.Branch)
	r.afterMerge(ctx, items, res)
	return nil
}

func (r *Review) agree(ctx context.Context, res *result, options MergeOptions) error {
	risky, passing, err := r.risks(ctx, res.spans)
	if err != nil {
		return err
	}
	news := r.newSinceSeen(ctx, res, options.Branch)
	if news != "" {
		r.Tell(news)
	}
	if len(passing) > 0 {
		r.Tell("only the commits in between hold these, and they come along:\n" + shortened(passing))
	}
	if len(risky) > 0 {
		r.Tell("this merge brings files that your machine may act on unasked:\n" + strings.Join(risky, "\n"))
	}
	if len(risky) > 0 || news != "" && options.Attended {
		return options.Confirm()
	}
	return nil
}

func (r *Review) apply(ctx context.Context, res *result, moves []*move) (err error) {
	host := moves[0].repo.Host
	var sign []string
	if gitconfig.True(host.Config, "commit.gpgsign") {
		sign = []string{"-S"}
	}
	if moves[0].commit, err = res.commit(ctx, host.Git, sign...); err != nil {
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

func (r *Review) afterMerge(ctx context.Context, items []shadow.Item, res *result) {
	for _, name := range res.stay {
		r.Tell("submodule " + escape.Text(name) + " stays where it is; `git submodule update` moves it afterwards")
	}
	r.mentionOthers(ctx, items, res)
	s := r.shadows[0]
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
	case !r.Running:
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

// shellWord quotes a name that the agent chose, in a command that the user may paste.
func shellWord(word string) string {
	if strings.Trim(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-@") == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func list(paths []string) string {
	lines := make([]string, len(paths))
	for i, name := range paths {
		lines[i] = escape.Text(name)
	}
	return shortened(lines)
}

// shortened takes lines that are escaped already.
func shortened(lines []string) string {
	if more := len(lines) - maxListed; more > 0 {
		return fmt.Sprintf("%s\nand %d more", strings.Join(lines[:maxListed], "\n"), more)
	}
	return strings.Join(lines, "\n")
}
