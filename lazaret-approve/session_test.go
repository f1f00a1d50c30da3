package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gdamore/tcell/v2"
	"golang.org/x/time/rate"

	"lazaret/internal/plan"
	"lazaret/internal/proto/agentbroker"
	"lazaret/internal/proto/brokerapprover"
	"lazaret/internal/proto/routerapprover"
	"lazaret/internal/state/event"
	"lazaret/internal/state/manifest"
	"lazaret/internal/state/outcome"
	"lazaret/internal/state/remembered"
	"lazaret/lazaret-approve/internal/prompt"
	"lazaret/policy/ending"
)

func TestACommandRunsOnlyAsItWasApproved(t *testing.T) {
	t.Parallel()
	s := startSession(t, newDirs(t))
	box := s.launch("box", plan.Escalation{})
	box.ask("touch denied")
	box.expectAsking(1)
	s.answer('d', "Command touch denied", "The sandbox can write here")
	box.expectAsking(0)
	if got := box.result(); got.Status != agentbroker.Denied {
		t.Errorf("%+v", got)
	}

	box.ask("sh -c 'ls; echo ran'")
	s.answer('a', "This program is a shell")
	if got := box.result(); string(got.Stdout) != "ran\n" || !box.call().Hold {
		t.Errorf("%+v", got)
	}

	box.ask("echo one")
	s.answer('e', "Command echo one")
	s.shows("Edit the command")
	s.press(tcell.KeyRune, 's')
	s.press(tcell.KeyEnter, 0)
	if got := box.result(); string(got.Stdout) != "ones\n" || !got.Edited {
		t.Errorf("%+v", got)
	}

	box.ask("/workspace/script")
	if got := box.result(); got.Status != agentbroker.NotFound || !strings.Contains(got.Hint, "./script") {
		t.Errorf("%+v", got)
	}
}

func TestAnAbortRefusesAllUntilTheResume(t *testing.T) {
	t.Parallel()
	s := startSession(t, newDirs(t))
	box := s.launch("box", plan.Escalation{Exact: []string{"true"}})
	box.send(brokerapprover.Request{URL: "https://example.test/login"})
	s.answer('q', "Site example.test")
	if got := box.result(); got.Status != agentbroker.Denied || !box.call().Suspend {
		t.Errorf("%+v", got)
	}
	for _, step := range []struct {
		state string
		want  agentbroker.Status
	}{{manifest.Suspended, agentbroker.Denied}, {manifest.Running, agentbroker.Completed}} {
		box.update(func(m *manifest.Manifest) { m.State = step.state })
		box.ask("true")
		if got := box.result(); got.Status != step.want {
			t.Errorf("%s: %+v", step.state, got)
		}
	}
}

func TestARestartedBrokerIsServedAndSecretsAreMasked(t *testing.T) {
	t.Parallel()
	const secret = "made-up-0123456789"
	s := startSession(t, newDirs(t))
	s.launch("owner", plan.Escalation{}, []byte(secret))
	// The second command prints the value across the limit of the output.
	file := filepath.Join(s.dirs.Home, "file")
	require(t, os.WriteFile(file, append(make([]byte, agentbroker.MaxStdout-len(secret)+1), secret...), 0o600))
	box := s.launch("box", plan.Escalation{Exact: []string{"echo " + secret + " " + secret[:12], "cat " + file}})
	require(t, box.broker.Close())
	box.startBroker()

	box.ask(box.manifest.Escalation.Exact[0])
	if got := string(box.result().Stdout); got != strings.Repeat("*", len(secret))+" "+secret[:12]+"\n" {
		t.Errorf("want the value masked, and a guess left alone: %q", got)
	}
	box.ask("cat " + file)
	got := box.result()
	if end := strings.TrimLeft(string(got.Stdout), "\x00"); end != strings.Repeat("*", len(secret)-1) || !got.Truncated {
		t.Errorf("the output ends in %q", end)
	}
}

func TestOverlappingSecretsAreBothHidden(t *testing.T) {
	var m mask
	for _, value := range []string{"first-shared", "shared-second", "short"} {
		m.add([]byte(value))
	}
	if got := string(m.hide([]byte("<first-shared-second> short"))); got != "<*******************> short" {
		t.Error(got)
	}
}

func TestConnectionsAreAskedAbout(t *testing.T) {
	t.Parallel()
	s := startSession(t, newDirs(t))
	box := s.launch("box", plan.Escalation{})
	choices := map[rune]routerapprover.Choice{'a': "once", 's': "sandbox", 'r': "remember", 'd': "deny"}
	for i, key := range "asrd" {
		name := string(key) + ".example.test"
		require(t, box.router.Send(routerapprover.FromRouter{Ask: &routerapprover.Question{Seq: uint64(i + 1), Name: name, Port: 443}}))
		s.answer(key, "Name "+name)
		if got, err := box.router.Recv(); err != nil || got.Choice != choices[key] {
			t.Errorf("%c: %+v, %v", key, got, err)
		}
	}
	if names, _ := remembered.List(s.dirs.State, "shell"); !slices.Equal(names, []string{"r.example.test"}) {
		t.Errorf("remembered %q", names)
	}
}

func TestTheTableAndTheNoticesFollowTheKeepers(t *testing.T) {
	t.Parallel()
	s := startSession(t, newDirs(t))
	told := filepath.Join(s.dirs.Home, "told")
	box := s.launch("box", plan.Escalation{Notify: []string{"sh", "-c", `echo "$LAZARET_EVENT: $0" >>` + told}})
	expectTold := func(want string) {
		t.Helper()
		read := func() string { data, _ := os.ReadFile(told); return string(data) }
		eventually(t, func() bool { return read() == want }, read)
	}
	box.update(func(m *manifest.Manifest) { m.Memory, m.Degraded = 1500<<20, []string{"router"} })
	s.shows("box degraded 1.5G <1m ~/box router down")
	box.update(func(m *manifest.Manifest) { m.Activity = manifest.Waiting })
	s.shows("box waiting")
	const waiting = "waiting: box is waiting for you in its terminal\n"
	expectTold(waiting)

	record := outcome.Record{ID: box.manifest.ID, Name: "box", Project: box.manifest.Project, ProjectKey: "key", Background: true}
	record.Started = time.Now().Add(-3 * time.Hour)
	record.End(time.Now(), 125, ending.Cause{Text: "out of memory"})
	held, err := record.Folder(s.dirs.State).Hold(t.Context())
	require(t, err)
	require(t, held.Write(record))
	held.Release()
	require(t, manifest.Remove(s.dirs.Run, box.manifest.ID))
	require(t, box.keeper.Close())
	s.shows("No sandbox is running", "box failed 125 - 3h ~/box out of memory")
	expectTold(waiting + "ended: box has ended with status 125\n")

	s.quit()
	startSession(t, s.dirs).shows("box failed 125")
}

func TestANotifyProgramThatASandboxCanWriteIsNotRun(t *testing.T) {
	t.Parallel()
	s := startSession(t, newDirs(t))
	program, marker := filepath.Join(s.dirs.Home, "box", "notify"), filepath.Join(s.dirs.Home, "marker")
	box := s.launch("box", plan.Escalation{Notify: []string{program}})
	require(t, os.WriteFile(program, []byte("#!/bin/sh\ntouch "+marker), 0o700))
	box.update(func(m *manifest.Manifest) { m.Activity = manifest.Waiting })
	s.shows("not run, because a sandbox can write")
	if _, err := os.Stat(marker); err == nil {
		t.Error("it ran")
	}
}

func TestASandboxThatKeepsRingingIsAnnouncedAFewTimes(t *testing.T) {
	n, about := &notifier{limits: map[string]*rate.Limiter{}}, manifest.Manifest{ID: "box"}
	admitted := 0
	for range 100 {
		if n.admit(waitingNotice(about, false)) {
			admitted++
		}
	}
	if admitted != noticeBurst || !n.admit(endNotice(about, outcome.Record{}, nil)) {
		t.Errorf("%d were admitted, or the end was not", admitted)
	}
}

func refusal(sandbox, name string) event.Event {
	return event.Event{
		Origin: event.Origin{Sandbox: sandbox, SandboxID: sandbox + "-1", Profile: "shell"},
		Kind:   event.Connection, Action: event.Refused, Subject: name + ":443", Domain: name,
	}
}

func TestARefusedNameIsAllowedFromTheList(t *testing.T) {
	t.Parallel()
	d := newDirs(t)
	for _, e := range []event.Event{refusal("box", "*.wild.test"), refusal("box", "wanted.test")} {
		require(t, event.Append(d.AuditLog(), e))
	}
	s := startSession(t, d)
	box := s.launch("box", plan.Escalation{})
	s.answer('l', "Refused (2)")
	s.shows("[Enter] Allow")
	s.press(tcell.KeyEnter, 0)
	s.answer('r', "Name wanted.test")
	if got := box.call().Allow; got != "wanted.test" {
		t.Errorf("the keeper was told to allow %q", got)
	}
	if names, _ := remembered.List(d.State, "shell"); !slices.Equal(names, []string{"wanted.test"}) {
		t.Errorf("remembered %q", names)
	}
	eventually(t, func() bool { return !strings.Contains(s.text(), "wanted.test") }, s.text)
	if s.shows("wild.test"); strings.Contains(s.text(), "Allow") {
		t.Error("a wildcard is offered")
	}

	s.quit()
	require(t, event.Append(d.AuditLog(), refusal("box", "meanwhile.test")))
	startSession(t, d).shows("meanwhile.test", "Refused (1)")
}

func TestOneSandboxCannotPushOutAnothersRefusals(t *testing.T) {
	var rows []prompt.Refusal
	list := &refusals{show: func(all []prompt.Refusal) { rows = all }}
	list.take(refusal("quiet", "wanted.test"))
	for i := range 2 * maxRefusals {
		list.take(refusal("noisy", fmt.Sprint("n", i, ".test")))
	}
	if len(rows) != maxRefusalsEach+1 || rows[maxRefusalsEach].Sandbox != "quiet" {
		t.Errorf("%d rows, the last of them %+v", len(rows), rows[len(rows)-1])
	}
}
