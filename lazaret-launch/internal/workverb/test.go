package workverb

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/outcome"
	"lazaret/internal/state/outcome/verdicts"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/helper/child"
	"lazaret/lazaret-launch/internal/judge"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/workspace/review"
)

// shownLines is how much of the output of failing tests is shown at once. show has more.
const shownLines = 10

func (s scene) test(ctx context.Context, names []string, _ launchreview.Flags) error {
	return clearingUp(ctx, func(ctx context.Context) error {
		var verdict error
		for _, name := range names {
			passed, err := s.testOne(ctx, name)
			if err != nil {
				return err
			}
			if !passed {
				verdict = cli.ExitStatus(1)
			}
		}
		return verdict
	})
}

func (s scene) testOne(ctx context.Context, name string) (passed bool, err error) {
	r, err := s.openReview(ctx, name)
	if err != nil {
		return false, err
	}
	candidate, obstacle, err := r.Candidate(ctx, s.Tests.Command)
	r.Close() // so that a follow-up need not wait for the tests
	switch {
	case err != nil:
		return false, err
	case obstacle != nil:
		cli.Tell(name + " cannot be tested, because " + obstacle.Error())
		return false, nil
	case candidate == nil:
		cli.Tell(name + " has no unmerged commit to test")
		return false, nil
	}
	verdict, err := s.tests(r).Keep(ctx, s.folderOf(r), *candidate, false)
	if err == nil {
		_, err = fmt.Println(describeVerdict(name, verdict))
	}
	return verdict.Passed(), err
}

func describeVerdict(name string, v verdicts.Verdict) string {
	lines := []string{name + ": the tests " + judge.Describe(v)}
	if !v.Passed() {
		lines = append(lines, judge.Tail(v, shownLines)...)
	}
	return strings.Join(lines, "\n")
}

func (s scene) folderOf(r *review.Review) outcome.Folder {
	return outcome.Of(s.Dirs.State, r.Latest.Store.Owner.Key, r.Name)
}

// tests has a launcher run the project's tests, with the image of the profile that did the work.
func (s scene) tests(r *review.Review) judge.Tests {
	profile := r.Latest.Store.Profile
	if record, err := s.folderOf(r).Read(); err == nil { // a look with another profile changes only the store's
		profile = record.Profile
	}
	what := r.Name
	run := func(ctx context.Context, commit string) (int, string, error) {
		cli.Tell("testing " + what + ": " + s.Tests.Command)
		what = "without " + r.Name
		return s.runTrial(ctx, launchreview.Trial{Scene: s.Scene, Profile: profile, Commit: commit})
	}
	return judge.Tests{Command: s.Tests.Command, Run: run}
}

func (s scene) runTrial(ctx context.Context, trial launchreview.Trial) (status int, output string, err error) {
	cmd, err := child.Command(s.Dirs, cli.Program, launchreview.ErrandMode)
	if err != nil {
		return 0, "", err
	}
	cmd.Dir = s.Project
	launcher, err := child.Start[clientkeeper.Reply, launchreview.Errand](cmd, launchreview.MaxFrame)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = launcher.End() }() // its reply has said all
	defer context.AfterFunc(ctx, func() { _ = launcher.CloseWrite() })()
	var reply clientkeeper.Reply
	if err = launcher.Send(launchreview.Errand{Trial: &trial}); err == nil {
		reply, err = launcher.Recv()
	}
	if err = errors.Join(err, reply.Err()); err != nil {
		return 0, "", fail.Hint(fmt.Errorf("the tests could not be run: %w", err), fail.HintOf(reply.Err()))
	}
	return *reply.Exit, strings.Join(reply.Notes, "\n"), nil
}
