package workverb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/state/outcome"
	"lazaret/internal/state/outcome/verdicts"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/workspace/review"
	"lazaret/lazaret-launch/internal/workspace/shadow"
)

func (s scene) merge(ctx context.Context, operands []string, flags launchreview.Flags) error {
	return clearingUp(ctx, func(ctx context.Context) error {
		names, branch, err := s.readMergeOperands(ctx, operands)
		if err != nil {
			return err
		}
		selection, err := s.selection(branch, flags.Only)
		switch {
		case err != nil:
			return err
		case len(names) == 1:
			return s.mergeOne(ctx, names[0], false, selection, flags)
		case len(flags.Only) > 0:
			return cli.UsageError{Err: fail.New("--only takes the paths of one sandbox", "merge them one by one")}
		}
		return s.mergeInTurn(ctx, names, flags)
	})
}

// readMergeOperands takes a second word for a branch, unless it names a sandbox and the first has no such branch.
func (s scene) readMergeOperands(ctx context.Context, operands []string) (names []string, branch string, err error) {
	known := shadow.Names(s.DataRoot, s.Project)
	if len(operands) == 2 {
		isBranch := !slices.Contains(known, operands[1])
		if !isBranch {
			err = s.look(ctx, operands[0], func(r *review.Review) (err error) {
				isBranch, err = r.HasBranch(ctx, operands[1])
				return err
			})
		}
		if isBranch || err != nil {
			return operands[:1], operands[1], err
		}
	}
	for _, name := range operands {
		if len(operands) > 1 && !slices.Contains(known, name) {
			return nil, "", fail.New("nothing was merged: this project has no work of a sandbox named "+escape.Quote(name),
				cli.Program+" ps -a --here lists them")
		}
	}
	return operands, "", nil
}

func (s scene) selection(branch string, only []string) (review.Selection, error) {
	names, err := inProject(s.Project, only)
	if err != nil {
		return review.Selection{}, cli.UsageError{Err: fmt.Errorf("--only %w", err)}
	}
	return review.Selection{Branch: branch, Only: names}, nil
}

// mergeInTurn goes on after one that cannot be merged.
func (s scene) mergeInTurn(ctx context.Context, names []string, flags launchreview.Flags) error {
	var left []string
	for _, name := range names {
		err := s.mergeOne(ctx, name, true, review.Selection{}, flags)
		if ctx.Err() != nil {
			return errors.Join(err, context.Cause(ctx))
		}
		if err != nil {
			fail.Print(os.Stderr, cli.Program, fmt.Errorf("%s: %w", name, err))
			left = append(left, name)
		}
	}
	if len(left) < len(names) {
		cli.Tell("once you are done with the merged checkouts: " + cli.Program + " discard --merged")
	}
	if len(left) == 0 {
		return nil
	}
	return fail.New(fmt.Sprintf("merged %d of %d, and left: %s", len(names)-len(left), len(names),
		strings.Join(left, ", ")),
		"the reasons are above; see also: "+cli.Program+" show "+left[0])
}

func (s scene) mergeOne(
	ctx context.Context, name string, oneOfSeveral bool, selection review.Selection, flags launchreview.Flags,
) error {
	r, err := s.openReview(ctx, name)
	if err != nil {
		return err
	}
	defer r.Close()
	r.Exposed = func() bool { return s.workingInPlace(r.Project) != "" }
	question := "Merge?"
	if oneOfSeveral {
		question = "Merge " + name + "?"
	}
	options := review.MergeOptions{
		Selection: selection, Squash: flags.Squash, Attended: cli.CanAsk(), Test: s.Tests.Command,
		OneOfSeveral: oneOfSeveral,
		Confirm:      func() error { return confirmUnlessEnded(ctx, flags.Yes, question, "nothing was merged") },
	}
	if record, _ := s.folderOf(r).Read(); record.Task && record.HasEnded() && record.Status != 0 {
		doubt := fmt.Sprintf("the task %s failed with status %d, so its work may be unfinished", name, record.Status)
		options.Doubts = append(options.Doubts, strings.TrimSpace(doubt+"\n"+record.Cause))
	}
	if s.Tests.Command != "" {
		options.Judge = func(c outcome.Candidate) (string, error) { return s.judge(ctx, r, c, selection) }
	}
	return r.Merge(ctx, options)
}

// judge returns "" if the tests pass on c, and else the reason to ask. Only a verdict on all of the work is kept.
func (s scene) judge(
	ctx context.Context, r *review.Review, c outcome.Candidate, part review.Selection,
) (string, error) {
	var verdict verdicts.Verdict
	var err error
	if part.IsWhole() {
		verdict, err = s.tests(r).Keep(ctx, s.folderOf(r), c, true)
	} else {
		verdict, err = s.tests(r).Judge(ctx, c)
	}
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case err != nil:
		return strings.TrimSpace(err.Error() + "\n" + fail.HintOf(err)), nil
	case verdict.Passed():
		cli.Tell(describeVerdict(r.Name, verdict))
		return "", nil
	}
	return describeVerdict(r.Name, verdict), nil
}
