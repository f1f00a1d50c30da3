package keeper

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"lazaret/internal/escape"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/internal/state/event"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/restart"
)

// health tells ps, the audit log, the user and the approver when a helper process dies or comes back.
type health struct {
	launch
	listing *listing
	note    func(line string)
	alert   func(line string) (seen bool)

	mu       sync.Mutex           // held while an approver is given channels, so that it gets the newest last
	approver *clientkeeper.Server // the latest to dial in, or nil
}

// service is what a helper process gives the sandbox.
type service struct {
	name    string // as in "has lost its network"
	channel func() (*os.File, error)
	offer   clientkeeper.Reply // says which channel that is
}

// changed goes on if nothing can be written: the process is restarted all the same.
func (h *health) changed(s service, change restart.Change) {
	if change.State == restart.Back {
		h.reintroduce(s)
	}
	_ = h.listing.update(func(m *manifest.Manifest) {
		isChanged := func(part string) bool { return slices.Contains(change.Parts, part) }
		m.Degraded = slices.DeleteFunc(slices.Clone(m.Degraded), isChanged)
		if change.State != restart.Back {
			m.Degraded = append(m.Degraded, change.Parts...)
		}
	})
	record := event.Event{Kind: event.Sandbox, Action: event.Failed, Reason: change.Cause.Error()}
	record.Subject = strings.Join(change.Parts, " and ")
	switch change.State {
	case restart.Down:
	case restart.Back:
		record.Action, record.Reason = event.Restarted, ""
		h.note(fmt.Sprintf("note: restarted the %s of %s: %v", record.Subject, h.name, change.Cause))
	case restart.Lost:
		record.Reason = fmt.Sprintf("%s has lost its %s after %d restarts: %v",
			h.name, s.name, restart.Burst, change.Cause)
		line := record.Reason + "; launch it again to recover"
		if h.alert(line) { // a full-screen program may draw over it
			line = fmt.Sprintf("note: %s had no %s for the last part of this run", h.name, s.name)
		}
		h.note(line)
	}
	record.Reason = escape.Clip(record.Reason)
	h.audit(record)
}

// introduce sends an approver its first channels, and remembers it for those of later processes.
func (h *health) introduce(approver *clientkeeper.Server, send func() error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.approver = approver
	return send()
}

// reintroduce need not care about a failure: an approver that has gone will dial in again.
func (h *health) reintroduce(s service) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.approver == nil {
		return
	}
	if channel, _ := s.channel(); channel != nil {
		_ = h.approver.Send(s.offer, channel)
		wire.CloseAll(channel)
	}
}
