package main

import (
	"context"
	"strings"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/event"
	"lazaret/internal/state/remembered"
	"lazaret/lazaret-approve/internal/prompt"
	"lazaret/policy/egress"
)

var leaveRefused = prompt.Choice{Key: 'd', Label: "Leave it refused"}

// serveChosen asks about each refusal that the user picks from the list, until ctx ends.
func (a *approver) serveChosen(ctx context.Context, list *refusals) {
	open := make(chan struct{}, 1) // a second choice takes the place of one that has been put aside
	withdraw := func() {}
	for {
		select {
		case <-ctx.Done():
			withdraw()
			return
		case key := <-a.desk.Chosen():
			refused, found := list.find(key)
			domain, allowable := allowableDomain(refused)
			if !found || !allowable {
				continue
			}
			withdraw()
			open <- struct{}{}
			asking, cancel := context.WithCancel(ctx)
			withdraw = cancel
			a.busy.Go(func() {
				defer func() { <-open }()
				a.allow(refused, domain, a.desk.Ask(asking, a.allowCard(refused, domain)))
			})
		}
	}
}

func (a *approver) allowCard(refused event.Event, domain egress.Domain) prompt.Card {
	card := newCard(refused.Origin, "Allow this name from now on?", allowSandbox, remember, leaveRefused)
	card.Opened, card.Summary = true, "allow "+domain.String()
	card.Fields = append(card.Fields,
		prompt.Field{Label: "Name", Text: domain.String(), Kind: prompt.Exact},
		prompt.Field{Label: "Refused", Text: refused.Reason, Kind: prompt.Prose})
	card.Fields = append(card.Fields, connectionNotes(domain)...)
	if strings.HasPrefix(refused.Reason, "it is download-only") {
		card.Fields = append(card.Fields,
			warning("So far this name takes downloads only. Once allowed, it takes uploads too."))
	}
	if !a.isAttached(refused.SandboxID) {
		card.Choices = []prompt.Choice{remember, leaveRefused}
		card.Fields = append(card.Fields,
			note("This sandbox has ended, so the name can be allowed only for later launches."))
	}
	return card
}

// allow records the decision before anything changes.
func (a *approver) allow(refused event.Event, domain egress.Domain, key rune) {
	decision := event.Event{Kind: event.Connection, Subject: domain.String(), Domain: domain.String()}
	switch key {
	case allowSandbox.Key:
		decision.Action = event.Allowed
	case remember.Key:
		decision.Action, decision.Hint = event.Remembered, forgetHint(refused.Profile, domain)
	default:
		return
	}
	if a.recordFor(refused.Origin, "", decision) != nil {
		return
	}
	if key == remember.Key {
		if err := remembered.Add(a.dirs.State, refused.Profile, domain); err != nil {
			a.reportFor(refused.Origin, domain.String()+" is not remembered", err)
		}
	}
	if key == allowSandbox.Key || a.isAttached(refused.SandboxID) {
		request := clientkeeper.Request{Allow: domain.String()}
		if _, err := clientkeeper.Call(a.dirs.Run, refused.SandboxID, request); err != nil {
			a.reportFor(refused.Origin, domain.String()+" is still refused in this sandbox", err)
		}
	}
}
