package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/lazaret-launch/internal/workspace/undo"
)

// DiffOptions says what Diff prints.
type DiffOptions struct {
	Selection
	OnlyNew  bool // since the last diff
	StatOnly bool
	Colours  Colours
}

// Diff prints the risky paths, then what a merge would change, then what the agent has not committed.
// The two are kept apart, so that an edit to a file cannot hide what a merge would bring.
func (r *Review) Diff(ctx context.Context, out io.Writer, options DiffOptions) error {
	if r.Latest == nil && (options.OnlyNew || !options.IsWhole()) {
		return fail.New("--only and --new choose among commits, and "+r.Project+" is no git repository", "")
	} else if r.Latest == nil {
		return r.diffFolder(ctx, out, options)
	}
	items, err := r.Latest.Items(ctx)
	if err != nil {
		return err
	}
	res, err := r.preview(ctx, items, options.Selection)
	if err != nil {
		return err
	}
	var left leftovers
	var leftErr error // the commits are worth showing even so
	if options.IsWhole() {
		if left, leftErr = r.notCommitted(ctx, res); leftErr != nil {
			leftErr = fmt.Errorf("cannot show the uncommitted work: %w", leftErr)
		}
	}
	risky, passing, err := r.risks(ctx, slices.Concat(res.spans, left.spans))
	if err != nil {
		return err
	}
	risky = slices.Compact(slices.Sorted(slices.Values(slices.Concat(risky, left.files.risky, left.unread))))
	shown := res
	if options.OnlyNew {
		if shown, err = r.sinceSeen(ctx, res); err != nil {
			return err
		}
	}
	p := newPrinter(out, options)
	p.risky(risky)
	resultErr := p.result(ctx, shown)
	p.list(p.Colours.Meta, changes.PastTitle, passing)
	if err := cmp.Or(resultErr, p.leftovers(ctx, left, len(res.spans) > 0), p.out.Flush()); err != nil {
		return err
	}
	if err := r.noteSeen(res); err != nil {
		r.Tell("warning: merge will not know what you have seen: " + err.Error())
	}
	for _, dir := range left.repositories {
		r.Tell(escape.Text(dir) + " is a repository of its own, and is not shown")
	}
	for _, line := range r.Latest.NestedWork() {
		r.Tell("not shown: " + line)
	}
	r.mentionOthers(ctx, items, res)
	if res.refusal != nil {
		r.Tell("this cannot be merged as it is, because " + res.refusal.Error())
		r.Tell("hint: " + fail.HintOf(res.refusal))
	}
	if len(risky) > 0 {
		r.Tell(shadow.Count(len(risky), "risky path") + ", listed at the top")
	} else if len(res.spans)+len(left.spans) == 0 && left.files.isEmpty() && leftErr == nil {
		r.Tell(r.Name + " has no changes that you have not merged")
	}
	return leftErr
}

// preview is newResult with its new objects kept out of the user's repository.
func (r *Review) preview(ctx context.Context, items []shadow.Item, selection Selection) (*result, error) {
	objects, err := os.MkdirTemp(r.scratch, "objects-")
	if err != nil {
		return nil, err
	}
	top := r.Latest.Repos[0]
	git := top.Host.Apart(readOnly(top.Host), objects)
	res, err := r.newResult(ctx, git, items, selection)
	if err != nil {
		return nil, err
	}
	// A user who has checked out the agent's branch has nothing to merge, but still wants to see the work.
	if id := res.chosen.ID; top.Host.Branch == r.Latest.Names().Branch() && id == top.Host.Head && id != top.Base {
		err = r.addSpans(ctx, res, top, git, top.Base, id, false)
	}
	return res, err
}

// notCommitted compares with the save of the launch where there is one. An earlier release made none.
func (r *Review) notCommitted(ctx context.Context, res *result) (leftovers, error) {
	s := r.Latest
	if s.Mode == shadow.InPlace {
		if files, err := r.sinceLaunch(ctx, res); !errors.Is(err, undo.ErrNoSave) {
			return leftovers{files: files}, err
		}
	}
	return r.uncommitted(ctx, s)
}

func (p *printer) risky(lines []string) {
	p.list(p.Colours.Warning, "Look at these first: your machine may act on them unasked", lines)
}

func (p *printer) list(colour, title string, lines []string) {
	if len(lines) > 0 {
		p.heading(colour, title)
		p.lines("  " + strings.Join(lines, "\n  ") + "\n\n")
	}
}

func (p *printer) result(ctx context.Context, res *result) error {
	for i, part := range res.spans {
		title := part.repo.Label() + "commits"
		if i == 0 {
			title = "Commits on " + shadow.Display(res.chosen.Ref)
		}
		if i == 0 && res.refusal != nil {
			title += ", since it branched (they cannot be merged as they are)"
		}
		p.heading(p.Colours.Meta, title)
		if err := cmp.Or(p.log(ctx, part), p.patch(ctx, part.git, part.repo.Path, part.from, part.to)); err != nil {
			return err
		}
	}
	return nil
}

func (p *printer) leftovers(ctx context.Context, left leftovers, afterCommits bool) error {
	for _, part := range left.spans {
		p.heading(p.Colours.Meta, part.repo.Label()+"Not committed")
		if err := p.patch(ctx, part.git, part.repo.Path, part.from, part.to); err != nil {
			return err
		}
	}
	p.list(p.Colours.Meta, "Not committed, and not read", left.unread)
	if afterCommits {
		return p.files(ctx, left.files, "Not committed, and changed since the launch")
	}
	return p.files(ctx, left.files, "Changed since the launch")
}

func (p *printer) files(ctx context.Context, files fileChanges, title string) error {
	if files.isEmpty() {
		return nil
	}
	p.heading(p.Colours.Meta, title)
	for _, line := range files.others {
		p.line("", " "+line)
	}
	if files.from == files.to {
		return nil
	}
	return p.patch(ctx, files.git, "", files.from, files.to)
}
