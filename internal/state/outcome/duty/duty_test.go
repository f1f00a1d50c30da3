package duty

import (
	"errors"
	"io/fs"
	"path/filepath"
	"testing"
	"time"

	"lazaret/internal/filelock"
	"lazaret/internal/state/outcome"
	"lazaret/policy/ending"
)

func onDuty(t *testing.T) *Duty {
	seed := outcome.Record{ID: "seed", Name: "a", Profile: "agent", Started: time.Now(), Login: outcome.ThisLogin("")}
	duty, err := Take(outcome.Of(t.TempDir(), "key", "a"), seed, outcome.Turn{By: outcome.ByUser, Text: []byte("one \xff"), Profile: "agent"}, false)
	if err != nil {
		t.Fatal(err)
	}
	return duty
}

func TestATaskLastsUntilItsRunnerHasNoMoreTurns(t *testing.T) {
	duty := onDuty(t)
	if second, err := Take(duty.Folder, outcome.Record{}, outcome.Turn{By: outcome.ByUser, Text: []byte("two"), Profile: "agent"}, false); second != nil || err != nil {
		t.Fatalf("a second runner: %v, %v", second, err)
	}
	if FollowUp(duty.Folder, outcome.Turn{Profile: "other"}) == nil || duty.WhileEnded(func() error { return nil }) == nil {
		t.Error("another profile's turn, or a discard, went ahead")
	}
	for _, want := range []string{"one \xff", "two"} {
		turn, found, err := duty.Next()
		if !found || err != nil || string(turn.Text) != want {
			t.Fatalf("got %q, %v, want %q", turn.Text, err, want)
		}
		turn.ID = want[:3]
		_ = duty.Change(func(job *outcome.Job) { job.Note(turn); job.Note(turn) })
	}
	if r, err := duty.Read(); err != nil || r.HasEnded() || len(r.Job.Turns) != 2 {
		t.Errorf("before the end: %+v, %v", r, err)
	}
	if _, found, _ := duty.Next(); found || !errors.Is(FollowUp(duty.Folder, outcome.Turn{Profile: "agent"}), ErrOver) {
		t.Error("a follow-up was taken that nobody would run")
	}
	duty.End()
	if _, err := duty.Read(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a name that never had a sandbox is kept: %v", err)
	}
}

func TestAQueuedTaskWhoseRunnerDiesHasEnded(t *testing.T) {
	duty := onDuty(t)
	duty.lock.Release()
	r, err := duty.Await()
	if err != nil || r.Status != ending.Killed || r.Cause != ending.OfLostRunner(true).Text || r.Job.Text() != "one \xff" {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestAFollowUpThatComesAsTheRunnerEndsGetsItsOwn(t *testing.T) {
	first := onDuty(t)
	if err := outcome.WriteFile(first.Folder, "record.json", outcome.Record{Format: outcome.Format}); err != nil {
		t.Fatal(err)
	}
	_ = first.Change(func(job *outcome.Job) { job.Pending = nil })
	if _, found, err := first.Next(); found || err != nil {
		t.Fatalf("not over: %v", err)
	}
	taken := make(chan *Duty)
	go func() {
		second, _ := Take(first.Folder, outcome.Record{}, outcome.Turn{By: outcome.ByUser}, false)
		taken <- second
	}()
	for !filelock.Held(filepath.Dir(first.Dir())) {
		time.Sleep(time.Millisecond)
	}
	go first.End()
	select {
	case second := <-taken:
		if _, found, err := second.Next(); !found || err != nil {
			t.Errorf("the follow-up is lost: %v", err)
		}
	case <-time.After(20 * time.Second):
		t.Fatal("each runner waits for the other")
	}
}
