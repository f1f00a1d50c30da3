package taskrun

import (
	"context"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"lazaret/internal/state/outcome"
	"lazaret/internal/state/outcome/verdicts"
	"lazaret/lazaret-launch/internal/judge"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/queue"
	"lazaret/lazaret-launch/internal/task"
	"lazaret/lazaret-launch/internal/trial"
)

// test returns nil if there are no tests, if there is nothing that could be merged, or if a follow-up comes first.
func (r *runner) test(ctx context.Context) (*verdicts.Verdict, error) {
	if r.Order.Plan.Test == "" || r.hasFollowUp() {
		return nil, nil
	}
	r.setPhase(outcome.Testing, time.Time{})
	answer, err := r.ask(launchreview.AboutCandidate)
	if err != nil || answer.Candidate == nil {
		return nil, err
	}
	endTurn, err := r.awaitTestTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer endTurn()
	tests := judge.Tests{
		Command: r.Order.Plan.Test,
		Run: func(ctx context.Context, commit string) (int, string, error) {
			return trial.Test(ctx, r.Order, commit, func(string) {}) // nobody waits
		},
	}
	verdict, err := tests.Keep(ctx, r.duty.Folder, *answer.Candidate, true)
	return &verdict, err
}

// awaitTestTurn leaves each run two processors, since tests with time limits fail on a crowded machine.
func (r *runner) awaitTestTurn(ctx context.Context) (end func(), err error) {
	place, err := queue.Join(filepath.Join(r.Order.Dirs.State, "test-queue"), r.Seed.Started)
	if err != nil {
		return nil, err
	}
	if err := place.Wait(ctx, max(1, runtime.NumCPU()/2)); err != nil {
		place.Leave()
		return nil, err
	}
	end = sync.OnceFunc(place.Leave)
	time.AfterFunc(longestTestTurn, end)
	return end, nil
}

func (r *runner) ask(topic launchreview.Topic) (launchreview.Answer, error) {
	return launchreview.Ask(launchreview.Question{Scene: r.Scene, Topic: topic, Names: []string{r.Seed.Name}})
}

func (r *runner) hasFollowUp() bool {
	record, _ := r.duty.Read()
	return record.Job != nil && len(record.Job.Pending) > 0
}

// canMend reports whether it is any use to tell the agent of a failure.
func (r *runner) canMend(v verdicts.Verdict) bool {
	return !task.RunsAsScript(r.agent()) && (judge.Ran(v) || !v.FailedBefore)
}
