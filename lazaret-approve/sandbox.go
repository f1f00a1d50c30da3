package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/event"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-approve/internal/prompt"
	"lazaret/policy/command"
)

// Why a request's context ended.
var (
	errQuit      = errors.New("the user closed the approver")
	errAborted   = errors.New("the user aborted this sandbox's requests")
	errGone      = errors.New("the sandbox ended")
	errWithdrawn = errors.New("the sandbox stopped waiting")
	errTimeout   = errors.New("it ran for longer than escalation.timeout")
	errFlood     = fail.New("this sandbox has sent too many requests", "wait a minute, and send fewer")
)

// sandbox is one attached sandbox. All that the approver believes about it comes from its manifest.
type sandbox struct {
	*approver
	manifest manifest.Manifest
	rules    []command.Rule
	attached context.Context
	folder   *os.File // the project, wherever it moves; nil if the sandbox has none

	counting sync.Mutex // guards the next two
	keeper   *clientkeeper.Client
	asking   int // its cards on the desk

	budget, floodRecords *rate.Limiter

	gate    sync.Mutex      // guards the rest; held while the keeper suspends the sandbox
	work    context.Context // of every request since the last resume
	endWork context.CancelCauseFunc
	frozen  bool // the keeper confirmed the abort, so a running sandbox is one that the user has resumed
}

func newSandbox(ctx context.Context, a *approver, m manifest.Manifest) *sandbox {
	s := &sandbox{
		approver: a, manifest: m, attached: ctx,
		budget: rate.NewLimiter(budgetRate, budgetBurst), floodRecords: rate.NewLimiter(rate.Every(floodInterval), 1),
	}
	s.work, s.endWork = context.WithCancelCause(ctx)
	var err error
	if s.rules, err = command.ParseRules(m.Escalation.Prefix, m.Escalation.Exact); err != nil {
		s.report("its rules are ignored", err)
	}
	return s
}

// admit returns the context for a new request that holds texts. It has already ended if the sandbox is aborted.
func (s *sandbox) admit(kind string, texts ...string) (context.Context, error) {
	cost := requestCost
	for _, text := range texts {
		cost += 3 * len(escape.Quote(text)) // as it was sent, as it runs, and JSON's own escapes
	}
	if !s.budget.AllowN(time.Now(), cost) {
		if s.floodRecords.Allow() {
			_ = s.record("", event.Event{Kind: kind, Action: event.Refused, Reason: errFlood.Error()})
		}
		return nil, errFlood
	}
	s.gate.Lock()
	defer s.gate.Unlock()
	now, err := manifest.Read(s.dirs.Run, s.manifest.ID)
	switch {
	case err == nil && now.State == manifest.Suspended:
		s.endWork(errAborted)
		s.frozen = true
	case err == nil && now.State == manifest.Running && s.frozen:
		s.work, s.endWork = context.WithCancelCause(s.attached)
		s.frozen = false
	}
	return s.work, nil
}

// abort ends every request of the sandbox, and has it frozen. If that fails, its requests stay refused.
func (s *sandbox) abort() {
	s.gate.Lock()
	defer s.gate.Unlock()
	s.endWork(errAborted)
	_, err := clientkeeper.Call(s.dirs.Run, s.manifest.ID, clientkeeper.Request{Suspend: true})
	s.frozen = err == nil
	if s.frozen {
		s.desk.Log(prompt.Entry{
			Sandbox: s.manifest.Name, Action: "suspended",
			Subject: "to go on: lazaret-launch resume " + s.manifest.Name,
		})
	} else {
		s.report("NOT suspended; use lazaret-launch stop", err)
	}
}

// put asks the user, and has the sandbox shown as waiting meanwhile.
func (s *sandbox) put(ctx context.Context, card prompt.Card) rune {
	if ctx.Err() != nil {
		return prompt.Withdrawn
	}
	s.countAsking(+1)
	defer s.countAsking(-1)
	return s.desk.Ask(ctx, card)
}

func (s *sandbox) countAsking(change int) {
	s.counting.Lock()
	defer s.counting.Unlock()
	s.asking += change
	s.board.setAsking(s.manifest.ID, s.asking)
	if s.keeper != nil {
		_ = s.keeper.SetWriteDeadline(time.Now().Add(sendTime))
		_ = s.keeper.Send(clientkeeper.Request{Asking: new(s.asking)}) // a keeper that has gone has no use for it
	}
}

func (s *sandbox) origin() event.Origin {
	m := s.manifest
	return event.Origin{Sandbox: m.Name, SandboxID: m.ID, Profile: m.Profile, Project: m.Project}
}

func (s *sandbox) record(key string, e event.Event) error { return s.recordFor(s.origin(), key, e) }

// recordFor writes e to the audit log, and to the line of the history that key names.
func (a *approver) recordFor(origin event.Origin, key string, e event.Event) error {
	e.Origin = origin
	if err := event.Append(a.dirs.AuditLog(), e); err != nil {
		a.desk.Log(prompt.Entry{Key: "audit log", Sandbox: e.Sandbox, Action: event.Failed, Subject: err.Error()})
		return err
	}
	if e.Action != event.Asked && e.Action != event.Finished {
		a.desk.Log(prompt.Entry{Key: key, Sandbox: e.Sandbox, Action: e.Action, Subject: e.Subject, Outcome: e.Reason})
	}
	return nil
}

// report records trouble that belongs to no one request.
func (s *sandbox) report(what string, err error) { s.reportFor(s.origin(), what, err) }

func (a *approver) reportFor(origin event.Origin, what string, err error) {
	_ = a.recordFor(origin, "", event.Event{
		Kind: event.Sandbox, Action: event.Failed, Subject: what, Reason: escape.Clip(err.Error()),
	})
}

func (s *sandbox) card(question string, choices ...prompt.Choice) prompt.Card {
	return newCard(s.origin(), question, choices...)
}

// newCard starts a question with the facts about who asks.
func newCard(who event.Origin, question string, choices ...prompt.Choice) prompt.Card {
	return prompt.Card{Queue: who.SandboxID, Sandbox: who.Sandbox, Question: question, Choices: choices,
		Fields: []prompt.Field{
			{Label: "Sandbox", Text: fmt.Sprintf("%s (profile %s)", who.Sandbox, who.Profile)},
			{Label: "Project", Text: who.Project},
		}}
}

// unanswered is the action to record for a request whose context ended before anyone decided.
func unanswered(ctx context.Context) string {
	if cause := context.Cause(ctx); errors.Is(cause, errQuit) || errors.Is(cause, errAborted) {
		return event.Denied
	}
	return event.Withdrawn
}
