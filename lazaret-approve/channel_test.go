package main

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"lazaret/internal/plan"
	"lazaret/internal/proto/brokerapprover"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/routerapprover"
	"lazaret/internal/proto/wire"
	"lazaret/internal/state/audit/auditlog"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/event"
	"lazaret/internal/state/manifest"
)

// converse sends each line as a frame on both channels of a sandbox whose one rule is true. Nobody is at the desk.
// It returns the records of what was allowed.
func converse(t *testing.T, lines string, awaitResult bool) (allowed []event.Event) {
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	top := t.TempDir()
	m := manifest.Manifest{ID: "box", Name: "box", Project: top, Escalation: plan.Escalation{Enabled: true, Exact: []string{"true"}}}
	check(os.Mkdir(manifest.Dir(top, m.ID), 0o700))
	s := newSandbox(t.Context(), newApprover(t.Context(), dirs.Dirs{Run: top, State: top}), m)
	var stream []byte
	for line := range strings.SplitSeq(lines, "\n") {
		stream = append(binary.BigEndian.AppendUint32(stream, uint32(len(line))), line...)
	}
	for _, router := range []bool{false, true} {
		ours, theirs, err := wire.Pair()
		check(err)
		peer, err := wire.Socket(ours)
		socket, otherErr := wire.Socket(theirs)
		check(errors.Join(err, otherErr))
		go func() {
			defer peer.Close()
			_, _ = peer.Write(stream)
			for awaitResult {
				if message, err := wire.Read[brokerapprover.FromApprover](peer, brokerapprover.MaxFromApprover); err != nil || message.Result != nil {
					return
				}
			}
			_ = peer.CloseWrite()
			_, _ = io.Copy(io.Discard, peer)
		}()
		if router {
			s.serveRouter(wire.New[routerapprover.FromRouter, routerapprover.Answer](socket, routerapprover.MaxFrame))
		} else {
			s.serveBroker(wire.New[brokerapprover.ToApprover, brokerapprover.FromApprover](socket, brokerapprover.MaxToApprover))
		}
	}
	_, err := auditlog.Read(s.dirs.AuditLog(), 0, func(e auditlog.Entry[event.Event]) error {
		if !slices.Contains([]string{event.Asked, event.Refused, event.Withdrawn, event.Failed, event.Finished}, e.Record.Action) {
			allowed = append(allowed, e.Record)
		}
		return nil
	})
	check(err)
	return allowed
}

const runTrue = `{"request":{"seq":1,"id":"r","command":"dHJ1ZQ=="}}`

func TestTheRuleRunsOnceAndOnlyForTheBroker(t *testing.T) {
	if allowed := converse(t, runTrue, true); len(allowed) != 1 || allowed[0].Action != event.Automatic {
		t.Errorf("%+v", allowed)
	}
}

// The kernel leaves out the descriptors for which a process has no room.
func TestAChannelThatDidNotArriveIsLeftOut(t *testing.T) {
	both := clientkeeper.Reply{Broker: true, Router: true}
	if broker, router, folder := sortFiles(both, []*os.File{os.Stdin}); broker != os.Stdin || router != nil || folder != nil {
		t.Errorf("got %v, %v and %v", broker, router, folder)
	}
	new(sandbox).serve(nil, both, nil) // it would panic if it started a reader
}

func FuzzChannels(f *testing.F) {
	for _, seed := range []string{
		runTrue + "\n" + runTrue, `{"request":{"seq":1,"id":"r","command":"ZmFsc2U="}}` + "\n" + `{"cancel":1}`,
		`{"request":{"seq":7,"id":"r","url":"https://example.com/","justification":"x"}}`,
		`{"ask":{"seq":1,"name":"example.com","port":443}}` + "\n" + `{"withdraw":1}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, lines string) {
		for _, e := range converse(t, lines, false) {
			if e.Action != event.Automatic || len(e.Argv) != 1 || e.Argv[0] != "true" {
				t.Errorf("%+v", e)
			}
		}
	})
}
