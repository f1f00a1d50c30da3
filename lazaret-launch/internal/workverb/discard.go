package workverb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/live"
	"lazaret/lazaret-launch/internal/proto/launchreview"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/state/manifest"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/lazaret-launch/internal/workspace/identity"
	"lazaret/lazaret-launch/internal/workspace/review"
	"lazaret/lazaret-launch/internal/workspace/shadow"
)

func (s scene) discard(ctx context.Context, operands []string, flags launchreview.Flags) error {
	if flags.Merged {
		return s.discardMerged(ctx, flags.Yes)
	}
	return s.discardOne(ctx, operands[0], flags.Yes)
}

// stored is all that is kept for the sandboxes of one project. Outside a repository they have no work.
type stored struct {
	identity.Project
	dataRoot, stateDir string
}

func (s scene) storedHere() stored {
	project, known := identity.Find(s.DataRoot, s.Project)
	if !known {
		project = identity.Project{Root: s.Project}
	}
	return stored{project, s.DataRoot, s.Dirs.State}
}

func (kept stored) hasWork(name string) bool {
	hasName := func(w *shadow.Store) bool { return w.Name == name }
	return kept.Key != "" && slices.ContainsFunc(shadow.Of(kept.Project), hasName)
}

func (kept stored) names() []string {
	if kept.Key == "" {
		return nil
	}
	names := own.Names(kept.dataRoot, kept.Key)
	for _, store := range shadow.Of(kept.Project) {
		names = append(names, store.Name)
	}
	names = append(names, outcome.Names(kept.stateDir, kept.Key)...)
	slices.Sort(names)
	return slices.Compact(names)
}

// forget removes what is left once the work has gone. The record goes last, so that ps -a shows a failure here.
func (kept stored) forget(ctx context.Context, name string) error {
	removeOwn := func() error { return own.Of(kept.dataRoot, kept.Key, name).Remove(ctx) }
	err := outcome.Of(kept.stateDir, kept.Key, name).Remove(removeOwn)
	if err != nil {
		return fmt.Errorf("cannot remove all that is kept of %s: %w", name, err)
	}
	return nil
}

// owner returns the current project, unless only one that has been deleted has this name.
func (kept stored) owner(name string) stored {
	if slices.Contains(kept.names(), name) {
		return kept
	}
	for _, project := range identity.All(kept.dataRoot) {
		if other := (stored{project, kept.dataRoot, kept.stateDir}); project.Gone() && slices.Contains(other.names(), name) {
			return other
		}
	}
	return kept
}

func (s scene) discardOne(ctx context.Context, name string, yes bool) error {
	if err := plan.CheckName("sandbox", name); err != nil {
		return cli.UsageError{Err: err}
	}
	here := s.storedHere()
	kept := here.owner(name)
	if slices.Contains(kept.names(), name) && !kept.hasWork(name) {
		return s.discardWithoutWork(ctx, kept, name)
	}
	if kept.Key != here.Key {
		return s.discardGone(ctx, here, kept, name, yes)
	}
	r, err := s.openReview(ctx, name)
	if err != nil {
		return err
	}
	defer r.Close()
	if err := s.discardWork(ctx, r, yes); err != nil {
		return err
	}
	return kept.forget(ctx, name)
}

func (s scene) discardWithoutWork(ctx context.Context, kept stored, name string) error {
	if m, ok := s.running(kept.Root, name); ok {
		if err := s.stop(m.ID); err != nil {
			return err
		}
	}
	if err := errors.Join(s.catchUp(), kept.forget(ctx, name)); err != nil {
		return err
	}
	cli.Tell("discarded " + name)
	return nil
}

func (s scene) discardWork(ctx context.Context, r *review.Review, yes bool) error {
	loss, err := r.Loss(ctx)
	if err != nil {
		return err
	}
	if len(loss.Lines) > 0 {
		cli.Tell(r.Name + " has work that you have not merged:\n" + strings.Join(loss.Lines, "\n"))
		if err := cli.Confirm(yes, "Discard it?", "nothing was discarded"); err != nil {
			return err
		}
	}
	if !r.Running {
		return r.Discard(ctx, loss)
	}
	r.Close()
	if m, ok := s.running(r.Project, r.Name); ok {
		if err := s.stop(m.ID); err != nil {
			return err
		}
	}
	// It may have done more on its way out.
	stopped, err := s.openReview(ctx, r.Name)
	if err != nil {
		return err
	}
	defer stopped.Close()
	if stopped.Running {
		return fail.New(r.Name+" is running again, so nothing was discarded", "run: lazaret-launch stop "+r.Name)
	}
	if len(loss.Lines) == 0 {
		return s.discardWork(ctx, stopped, yes)
	}
	if loss, err = stopped.Loss(ctx); err != nil {
		return err
	}
	return stopped.Discard(ctx, loss)
}

// discardMerged looks at each checkout itself, since what a sandbox counted as it ended is not to be trusted.
func (s scene) discardMerged(ctx context.Context, yes bool) error {
	kept := s.storedHere()
	if err := s.catchUp(); err != nil {
		return err
	}
	names := kept.names()
	var err error
	if !yes {
		if names, err = s.eachMerged(ctx, kept, names, nil); len(names) > 0 {
			cli.Tell("these have ended with nothing unmerged; their logs and conversations go too: " +
				strings.Join(names, ", "))
			err = errors.Join(err, cli.Confirm(false, "Discard them?", "nothing was discarded"))
		}
		if err != nil {
			return err
		}
	}
	names, err = s.eachMerged(ctx, kept, names, func(name string, r *review.Review) error {
		if r == nil {
			return s.discardWithoutWork(ctx, kept, name)
		}
		if err := r.Discard(ctx, review.Loss{}); err != nil {
			return err
		}
		return kept.forget(ctx, name)
	})
	if len(names) == 0 && err == nil {
		cli.Tell("nothing to discard: no ended sandbox of this project is fully merged")
	}
	return err
}

// eachMerged returns those of names that have ended with nothing unmerged. It calls use, if that is not nil, while
// nothing can change them. The review is nil for a sandbox that has no work.
func (s scene) eachMerged(
	ctx context.Context, kept stored, names []string, use func(string, *review.Review) error,
) (merged []string, err error) {
	one := func(name string) error {
		isThis := func(m manifest.Manifest) bool { return m.Name == name && m.Project == kept.Root }
		if slices.ContainsFunc(live.All(s.Dirs.Run), isThis) {
			return nil
		}
		var r *review.Review
		if kept.hasWork(name) {
			var err error
			if r, err = s.openReview(ctx, name); err != nil {
				return err
			}
			defer r.Close()
			if loss, err := r.Loss(ctx); err != nil || r.Running || len(loss.Lines) > 0 {
				return err
			}
		}
		if merged = append(merged, name); use == nil {
			return nil
		}
		return use(name, r)
	}
	for _, name := range names {
		if failure := one(name); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, failure))
		}
	}
	return merged, err
}
