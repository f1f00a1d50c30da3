package workverb

import (
	"context"

	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/workspace/review"
)

func (s scene) merge(ctx context.Context, operands []string, flags launchreview.Flags) error {
	return clearingUp(ctx, func(ctx context.Context) error {
		return s.mergeOne(ctx, operands[0], append(operands, "")[1], flags.Yes)
	})
}

func (s scene) mergeOne(ctx context.Context, name, branch string, yes bool) error {
	r, err := s.openReview(ctx, name)
	if err != nil {
		return err
	}
	defer r.Close()
	r.Exposed = func() bool { return s.workingInPlace(r.Project) != "" }
	return r.Merge(ctx, review.MergeOptions{
		Branch: branch, Attended: cli.CanAsk(),
		Confirm: func() error { return confirmUnlessEnded(ctx, yes, "Merge?", "nothing was merged") },
	})
}
