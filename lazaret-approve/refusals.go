package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"lazaret/internal/escape"
	"lazaret/internal/state/audit/auditlog"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/event"
	"lazaret/internal/state/record"
	"lazaret/lazaret-approve/internal/prompt"
	"lazaret/policy/egress"
)

// refusals lists what Lazaret has refused since an approver was last closed. It reads the audit log.
type refusals struct {
	dirs   dirs.Dirs
	show   func([]prompt.Refusal)
	opened time.Time

	mu     sync.Mutex
	events []event.Event // newest first
}

// closedRecord says when the user last closed an approver.
type closedRecord struct {
	Format int       `json:"format"`
	Closed time.Time `json:"closed"`
}

const closedFormat = 1

var closedRecords = record.Kind[closedRecord]{Version: closedFormat}

func closedPath(d dirs.Dirs) string { return filepath.Join(d.State, "approver.json") }

// lastClosed is zero if there is no record that this release can read. The list is then only longer.
func lastClosed(d dirs.Dirs) time.Time {
	last, _ := closedRecords.Read(closedPath(d))
	return last.Closed
}

// follow returns when ctx ends, and notes the time for the next approver.
func (r *refusals) follow(ctx context.Context) error {
	since := lastClosed(r.dirs)
	if oldest := r.opened.Add(-refusalsShownFor); since.Before(oldest) || since.After(r.opened) {
		since = oldest
	}
	var offset int64
	if info, err := os.Stat(r.dirs.AuditLog()); err == nil {
		offset = max(0, info.Size()-refusalsReadBack)
	}
	err := auditlog.Follow(ctx, r.dirs.AuditLog(), offset, func(entry auditlog.Entry[event.Event]) error {
		if entry.Record.Time.After(since) {
			r.take(entry.Record)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := dirs.MakePrivate(r.dirs.State); err != nil {
		return err
	}
	return closedRecords.Write(closedPath(r.dirs), closedRecord{closedFormat, time.Now()})
}

func refusalKey(e event.Event) string { return e.SandboxID + " " + e.Kind + " " + e.Subject }

func (r *refusals) take(e event.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case e.Action == event.Allowed || e.Action == event.Remembered:
		r.events = slices.DeleteFunc(r.events, func(refused event.Event) bool { return lifts(e, refused) })
	case e.Action != event.Refused || e.Subject == "":
		return
	case e.Kind != event.Connection && e.Time.After(r.opened):
		return // it is in the recent history
	default:
		r.insert(e)
	}
	rows := make([]prompt.Refusal, len(r.events))
	for i, e := range r.events {
		_, allowable := allowableDomain(e)
		rows[i] = prompt.Refusal{
			Key: refusalKey(e), Time: e.Time, Sandbox: e.Sandbox, Subject: e.Subject, Reason: e.Reason,
			Allowable: allowable,
		}
	}
	r.show(rows)
}

// lifts reports whether a decision of the user's has made a refusal a thing of the past.
func lifts(decision, refused event.Event) bool {
	inScope := decision.SandboxID == refused.SandboxID ||
		decision.Action == event.Remembered && decision.Profile == refused.Profile
	return inScope && decision.Domain != "" && decision.Domain == refused.Domain
}

// insert gives each sandbox a share of the list, so that one cannot push out the others'.
func (r *refusals) insert(e event.Event) {
	e.Subject, e.Justification = escape.Clip(e.Subject), ""
	own := 1
	r.events = slices.DeleteFunc(r.events, func(old event.Event) bool {
		if old.SandboxID != e.SandboxID {
			return false
		}
		if refusalKey(old) == refusalKey(e) {
			return true
		}
		own++
		return own > maxRefusalsEach
	})
	r.events = slices.Insert(r.events[:min(len(r.events), maxRefusals-1)], 0, e)
}

func (r *refusals) find(key string) (event.Event, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.IndexFunc(r.events, func(e event.Event) bool { return refusalKey(e) == key })
	if i < 0 {
		return event.Event{}, false
	}
	return r.events[i], true
}

// allowableDomain takes one name, and never a wildcard: the name was the sandbox's choice.
func allowableDomain(e event.Event) (egress.Domain, bool) {
	domain, err := egress.ParseDomain(e.Domain)
	return domain, err == nil && e.Kind == event.Connection && !domain.Wildcard
}
