package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/proto/agentbroker"
	"lazaret/internal/proto/brokerapprover"
	"lazaret/internal/state/event"
	"lazaret/lazaret-approve/internal/prompt"
)

// The keys for a host command or a page.
var (
	approve = prompt.Choice{Key: 'a', Label: "Approve", Grants: true}
	deny    = prompt.Choice{Key: 'd', Label: "Deny"}
	edit    = prompt.Choice{Key: prompt.Edit, Label: "Edit", Grants: true}
	abort   = prompt.Choice{Key: 'q', Label: "Abort"}
)

type brokerExchange = exchange[brokerapprover.ToApprover, brokerapprover.FromApprover]

func (s *sandbox) serveBroker(channel *brokerapprover.Requests) {
	serveChannel(s, "broker", channel, func(x *brokerExchange, message brokerapprover.ToApprover) error {
		switch {
		case (message.Request == nil) == (message.Cancel == 0) || !s.manifest.Escalation.Enabled:
			return errOutOfTurn
		case message.Request == nil:
			return x.cancel(message.Cancel) // it is open until its result
		}
		return s.accept(x, *message.Request)
	})
}

func (s *sandbox) accept(x *brokerExchange, untrusted brokerapprover.Request) error {
	if err := x.next(untrusted.Seq, agentbroker.MaxPending, "requests"); err != nil {
		return err
	}
	shape := agentbroker.Request{
		ID: untrusted.ID, CommandBase64: untrusted.Command, URL: untrusted.URL, Justification: untrusted.Justification,
	}
	if err := shape.Check(); err != nil {
		return err
	}
	r := &request{
		sandbox: s, key: fmt.Sprint("request ", s.requests.Add(1)),
		kind: event.Command, id: untrusted.ID, subject: string(untrusted.Command),
		justification: untrusted.Justification,
		announce:      func() error { return x.send(brokerapprover.FromApprover{Started: untrusted.Seq}, 0) },
	}
	handle := r.runCommand
	if untrusted.URL != "" {
		r.kind, r.subject, handle = event.Open, untrusted.URL, r.openPage
	}
	answer := func(result brokerapprover.Result) error {
		result.Seq = untrusted.Seq
		return x.send(brokerapprover.FromApprover{Result: &result}, untrusted.Seq)
	}
	ctx, err := s.admit(r.kind, r.id, r.subject, r.justification)
	if err != nil {
		return answer(failure(agentbroker.Busy, err))
	}
	x.begin(ctx, untrusted.Seq, func(ctx context.Context) {
		result := s.mask.result(handle(ctx))
		large := len(result.Stdout)+len(result.Stderr) > largeOutput
		_ = answer(result)
		if large {
			debug.FreeOSMemory()
		}
	})
	return nil
}

// request is one message of a broker, on its way to a result.
type request struct {
	*sandbox
	key                        string // of its line in the history
	kind                       string
	id, subject, justification string // untrusted
	announce                   func() error
	inLog                      bool // a record holds its whole text
}

// log completes e and records it.
func (r *request) log(e event.Event) error {
	e.Kind, e.RequestID = r.kind, r.id
	if e.Subject == "" {
		e.Subject = r.subject
	}
	if r.inLog {
		e.Subject = escape.Clip(e.Subject)
	} else {
		e.Justification = r.justification
	}
	err := r.record(r.key, e)
	r.inLog = r.inLog || err == nil
	return err
}

func (r *request) refuse(status agentbroker.Status, err error) brokerapprover.Result {
	_ = r.log(event.Event{Action: event.Refused, Reason: err.Error()})
	return failure(status, err)
}

func failure(status agentbroker.Status, err error) brokerapprover.Result {
	return brokerapprover.Result{Status: status, Message: err.Error(), Hint: fail.HintOf(err)}
}

var errNoRecord = fail.New("the host cannot write its audit log, so nothing was run", "lazaret-approve shows the cause")

// ask records the request and puts card to the user. It returns the key that allowed it, or else the result.
func (r *request) ask(ctx context.Context, card prompt.Card, why string) (rune, *brokerapprover.Result) {
	if r.log(event.Event{Action: event.Asked, Reason: why}) != nil {
		return 0, new(failure(agentbroker.Unavailable, errNoRecord))
	}
	card.Remark = prompt.Field{Label: "Reason", Text: r.justification, Kind: prompt.Hearsay}
	if r.justification == "" {
		card.Remark.Text, card.Remark.Kind = "(none given)", prompt.Prose
	}
	card.Summary = cmp.Or(card.Summary, r.subject)
	switch key := r.put(ctx, card); key {
	case approve.Key, edit.Key:
		return key, nil
	case deny.Key:
		_ = r.log(event.Event{Action: event.Denied})
		return 0, new(failure(agentbroker.Denied, errors.New("the user denied the request")))
	case abort.Key:
		_ = r.log(event.Event{Action: event.Aborted})
		r.abort()
		return 0, new(failure(agentbroker.Denied, errors.New("the user denied the request and suspended the sandbox")))
	}
	return 0, new(r.dropped(ctx))
}

// dropped is the result for a request whose context ended before anything ran.
func (r *request) dropped(ctx context.Context) brokerapprover.Result {
	cause := context.Cause(ctx)
	_ = r.log(event.Event{Action: unanswered(ctx), Reason: cause.Error()})
	return failure(agentbroker.Denied, fmt.Errorf("the request was denied: %w", cause))
}

// commit is the last step before anything happens on the host: no record, or no word to the broker, and nothing does.
func (r *request) commit(ctx context.Context, decision event.Event) *brokerapprover.Result {
	if ctx.Err() != nil {
		return new(r.dropped(ctx))
	}
	if r.log(decision) != nil {
		return new(failure(agentbroker.Unavailable, errNoRecord))
	}
	if err := r.announce(); err != nil {
		return new(r.refuse(agentbroker.Unavailable, errors.New("the broker has gone, so nothing was run")))
	}
	return nil
}

// finish records how the request that decision allowed has ended.
func (r *request) finish(decision event.Event, result brokerapprover.Result, outcome string) brokerapprover.Result {
	_ = r.log(event.Event{
		Action: event.Finished, Subject: decision.Subject, ExitCode: result.ExitCode, Reason: result.Message,
	})
	r.progress(decision, outcome)
	return result
}

func (r *request) progress(decision event.Event, outcome string) {
	r.desk.Log(prompt.Entry{
		Key: r.key, Sandbox: r.manifest.Name, Action: decision.Action, Subject: decision.Subject, Outcome: outcome,
	})
}
