package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"lazaret/internal/proto/routerapprover"
	"lazaret/internal/state/event"
	"lazaret/internal/state/remembered"
	"lazaret/lazaret-approve/internal/prompt"
	"lazaret/policy/egress"
)

// The keys for a connection.
var (
	allowOnce    = prompt.Choice{Key: 'a', Label: "Allow once", Grants: true}
	allowSandbox = prompt.Choice{Key: 's', Label: "For this sandbox", Grants: true}
	remember     = prompt.Choice{Key: 'r', Label: "Remember for this profile", Grants: true}
)

type routerExchange = exchange[routerapprover.FromRouter, routerapprover.Answer]

// serveRouter takes questions about connections. Nothing in this file leads to a program.
func (s *sandbox) serveRouter(channel *routerapprover.ApproverEnd) {
	serveChannel(s, "router", channel, func(x *routerExchange, message routerapprover.FromRouter) error {
		if err := message.Check(); err != nil {
			return err
		}
		if message.Ask == nil {
			defer x.forget(message.Withdraw) // the router expects no answer
			return x.cancel(message.Withdraw)
		}
		return s.acceptQuestion(x, *message.Ask)
	})
}

func (s *sandbox) acceptQuestion(x *routerExchange, q routerapprover.Question) error {
	if err := x.next(q.Seq, routerapprover.MaxPending, "questions"); err != nil {
		return err
	}
	answer := func(choice routerapprover.Choice) error {
		return x.send(routerapprover.Answer{Seq: q.Seq, Choice: choice}, q.Seq)
	}
	ctx, err := s.admit(event.Connection, q.Name)
	if err != nil {
		return answer(routerapprover.Unasked)
	}
	x.begin(ctx, q.Seq, func(ctx context.Context) {
		choice := s.decideConnection(ctx, q)
		if !errors.Is(context.Cause(ctx), errWithdrawn) {
			_ = answer(choice)
		}
	})
	return nil
}

func (s *sandbox) decideConnection(ctx context.Context, q routerapprover.Question) routerapprover.Choice {
	card := s.card("Let the sandbox connect?", allowOnce, allowSandbox, remember, deny)
	target := fmt.Sprintf("%s:%d", q.Name, q.Port)
	card.Summary = "connect to " + target
	card.Fields = append(card.Fields, prompt.Field{Label: "Name", Text: q.Name},
		prompt.Field{Label: "Port", Text: fmt.Sprint(q.Port)})
	card.Fields = append(card.Fields, connectionNotes(q.Domain())...)

	e, choice := event.Event{Kind: event.Connection, Subject: target}, routerapprover.Deny
	switch s.put(ctx, card) {
	case allowOnce.Key:
		e.Action, choice = event.Approved, routerapprover.Once
	case allowSandbox.Key:
		e.Action, choice = event.Allowed, routerapprover.Sandbox
		e.Domain = q.Domain().String()
	case remember.Key:
		e.Action, choice = event.Remembered, routerapprover.Remember
		e.Domain, e.Hint = q.Domain().String(), forgetHint(s.manifest.Profile, q.Domain())
	case deny.Key:
		e.Action = event.Denied
	default:
		e.Action, e.Reason = unanswered(ctx), context.Cause(ctx).Error()
	}
	if s.record("", e) != nil {
		return routerapprover.Unasked
	}
	if choice == routerapprover.Remember {
		if err := remembered.Add(s.dirs.State, s.manifest.Profile, q.Domain()); err != nil {
			s.report(target+" is allowed for this sandbox only", err)
			return routerapprover.Sandbox
		}
	}
	return choice
}

func connectionNotes(domain egress.Domain) []prompt.Field {
	scope := domain.String()
	if domain.Port == 0 {
		scope += " on ports 80 and 443"
	}
	fields := []prompt.Field{
		note("The sandbox can send anything that it can read. A lasting answer allows " + scope + "."),
	}
	if strings.Contains("."+domain.Name, ".xn--") {
		fields = append(fields, warning("This name stands for characters that are not ASCII, and may imitate another."))
	}
	return fields
}

func forgetHint(profile string, domain egress.Domain) string {
	return fmt.Sprintf("to take it back: lazaret-launch forget %s %s", profile, domain)
}
