// Package taskrun is the life of one task, which may take several launches.
package taskrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/secretenv"
	"lazaret/internal/state/outcome"
	"lazaret/internal/state/outcome/duty"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/journal/unread"
	"lazaret/lazaret-launch/internal/live"
	"lazaret/lazaret-launch/internal/proto/launchtask"
	"lazaret/lazaret-launch/internal/queue"
	"lazaret/lazaret-launch/internal/task"
	"lazaret/policy/ending"
)

var (
	errStopped = fail.New(ending.Stopped().Text, "")
	errKilled  = fail.New(ending.OfLostRunner(true).Text, ending.OfLostRunner(true).Hint)
)

type runner struct {
	launchtask.Job
	launcher *launcher
	duty     *duty.Duty
	place    *queue.Place // nil unless it is among those that run
}

// Main serves the launcher on standard input, and returns when its task is over.
func Main() error {
	if err := secretenv.Conceal(); err != nil {
		return err
	}
	ctx, abort := context.WithCancelCause(context.Background())
	defer abort(nil)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, live.StopSignal, unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	go func() {
		if <-signals == live.StopSignal {
			abort(errStopped)
		}
		abort(errKilled)
	}()
	conn, err := helper.Channel[launchtask.Job, clientkeeper.Reply](clientkeeper.MaxFrame)
	if err != nil {
		return err
	}
	r := &runner{launcher: &launcher{conn: conn}}
	if r.Job, err = conn.Recv(); err != nil {
		return err
	}
	go r.launcher.watch(func() { abort(errStopped) })

	r.duty, err = duty.Take(r.Seed.Folder(r.Order.Dirs.State), r.Seed, r.Turn, task.RunsAsScript(r.agent()))
	if err == nil && r.duty == nil {
		r.launcher.letGo(r.Seed.Name, task.FollowUpQueued(r.Seed.Name))
		return nil
	}
	if err == nil {
		err = r.serve(ctx)
	}
	r.launcher.refuse(err)
	return err
}

// serve gives the agent each of the user's texts in turn.
func (r *runner) serve(ctx context.Context) error {
	defer r.duty.End()
	defer r.leaveQueue()
	for {
		turn, found, err := r.duty.Next()
		if found && err == nil {
			err = r.work(ctx, turn)
		}
		switch {
		case errors.Is(err, errEnded):
			return nil
		case err != nil && r.launcher.isWaiting(): // it is told, and an earlier outcome stays as it was
			return errors.Join(err, r.duty.Change(func(job *outcome.Job) { job.Pending = job.Pending[1:] }))
		case err != nil:
			r.recordFailure(err)
			return err
		case !found:
			return nil
		}
	}
}

// errEnded says that the task was stopped, and that its record needs no change.
var errEnded = errors.New("the task was ended")

// work follows one text of the user's through its usage limits, tests and retries.
func (r *runner) work(ctx context.Context, turn outcome.Turn) error {
	settings := r.Order.Plan.Tasks
	clock := &budget{limit: cmp.Or(turn.Timeout, settings.Timeout), idle: settings.Idle}
	asked, tested := turn.Text, ""
	for retries, waits := 0, 0; ; {
		record, err := r.launch(ctx, turn, clock)
		switch {
		case err != nil:
			return err
		case ctx.Err() != nil || record.Cause == ending.Stopped().Text:
			return errEnded
		case record.Report.Limited && record.Cause == "":
			waits++
			if waits <= maxWaits && time.Until(record.Report.Reset) < maxLimitWait {
				turn.By, turn.Text = outcome.ByLimit, []byte(resumeText(string(asked)))
				if err := r.waitOutLimit(ctx, record.Report.Reset, waits); err != nil {
					return err
				}
				continue
			}
			record = r.amend(max(record.Status, 1), ending.AtLimit())
		}
		if record.Status != 0 {
			r.leaveWord(record, fmt.Sprintf("failed with status %d; see: lazaret-launch logs", record.Status))
		}
		verdict, err := r.test(ctx)
		switch {
		case ctx.Err() != nil:
			return errEnded
		case err != nil:
			r.leaveWord(record, "could not be tested: "+err.Error()+"\nto try again: lazaret-launch test")
		case verdict == nil || verdict.Passed() || record.Status != 0:
		case retries < settings.Retries && verdict.Tree != tested && r.canMend(*verdict):
			retries++
			asked, tested = []byte(retryText(*verdict)), verdict.Tree
			turn.By, turn.Text = outcome.ByTests, asked
			continue
		default:
			r.leaveWord(record, "fails the project's tests; see: lazaret-launch show")
		}
		return nil
	}
}

func (r *runner) setPhase(phase outcome.Phase, until time.Time) {
	_ = r.duty.Change(func(job *outcome.Job) { job.Phase, job.Until = phase, until }) // only ps would be wrong
}

// leaveWord keeps a line for the user's next command. The task's name goes at each end of it.
func (r *runner) leaveWord(record outcome.Record, text string) {
	unread.KeepFailure(r.Order.Dirs, record.ID, r.Seed.Name+" "+text+" "+r.Seed.Name)
}

// recordFailure is for a launch that never got as far as its command, with nobody there to be told.
func (r *runner) recordFailure(err error) {
	if errors.Is(err, errStopped) {
		r.amend(128+int(unix.SIGTERM), ending.Stopped())
		return
	}
	firstLine, _, _ := strings.Cut(err.Error(), "\n")
	cause := ending.Cause{Text: firstLine, Hint: fail.HintOf(err)}
	r.leaveWord(r.amend(fail.ExitLazaret, cause, r.launcher.unheard()...), "could not go on; see: lazaret-launch show")
}

// amend gives the latest launch an end that only the runner knows of.
func (r *runner) amend(status int, cause ending.Cause, notes ...string) outcome.Record {
	ctx, cancel := context.WithTimeout(context.Background(), amendWait)
	defer cancel()
	record := r.Seed
	held, err := r.duty.Hold(ctx)
	if err == nil && held.Previous.ID != "" {
		record = held.Previous
	}
	record.End(time.Now(), status, cause)
	record.Background, record.Notes = true, append(record.Notes, notes...)
	if err == nil { // else the user has launched the name again, and that is its outcome
		defer held.Release()
		_ = held.Write(record) // nobody is left to tell
	}
	return record
}
