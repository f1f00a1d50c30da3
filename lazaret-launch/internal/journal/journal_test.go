package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"lazaret/internal/state/dirs"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/journal/keepers"
	"lazaret/lazaret-launch/internal/journal/unread"
)

// recorder is a teardown that notes its steps, and fails the one named broken.
type recorder struct {
	taken  []string
	broken string
}

func (r *recorder) take(step string) error {
	r.taken = append(r.taken, step)
	if r.broken != "" && strings.HasPrefix(step, r.broken) {
		return errors.New("broken")
	}
	return nil
}

func (r *recorder) teardown() Teardown {
	steps := Teardown{Undo: map[Step]func(Record) error{}}
	steps.RemoveContainers = func(_ context.Context, names []string, _ bool) error {
		return r.take(fmt.Sprint("containers", names))
	}
	for _, step := range []Step{Layers, Workspace, Socket} {
		steps.Undo[step] = func(Record) error { return r.take(string(step)) }
	}
	return steps
}

func (r *recorder) expect(t *testing.T, steps ...string) {
	t.Helper()
	if !slices.Equal(r.taken, steps) {
		t.Errorf("took %q, want %q", r.taken, steps)
	}
	r.taken = nil
}

func open(t *testing.T) (*Journal, dirs.Dirs) {
	t.Helper()
	d := dirs.Dirs{State: t.TempDir(), Run: t.TempDir()}
	j, err := Open(Record{ID: "box-1", Dirs: d, Steps: []Step{Socket, Layers}})
	if err == nil {
		err = errors.Join(j.AddContainers("a", "b"), os.Mkdir(manifest.Dir(d.Run, "box-1"), 0o700))
	}
	if err != nil {
		t.Fatal(err)
	}
	return j, d
}

func TestAnExitAndACrashTakeTheSameSteps(t *testing.T) {
	var r recorder
	j, d := open(t)
	if err := r.teardown().Reap(d); err != nil || keepers.AnyDead(d) {
		t.Fatalf("a live keeper counts as dead: %v", err)
	}
	r.expect(t)
	if err := r.teardown().Finish(j, true); err != nil {
		t.Fatal(err)
	}
	r.expect(t, "containers[a b]", "socket", "layers")

	j, d = open(t)
	_, _ = j.lock.WriteString(`{"format":2,"id":"cut sh`)
	j.lock.Release()
	if !keepers.AnyDead(d) {
		t.Fatal("a dead keeper counts as live")
	}
	if err := r.teardown().Reap(d); err != nil {
		t.Fatal(err)
	}
	r.expect(t, "containers[a b]", "socket", "layers")
	if left, _ := os.ReadDir(d.Run); len(left) > 0 || len(keepers.IDs(d)) > 0 {
		t.Errorf("left: %v, %v", left, keepers.IDs(d))
	}
}

func TestNothingGoesWhileTheSandboxMayRun(t *testing.T) {
	r := recorder{broken: "containers"}
	j, d := open(t)
	if r.teardown().Finish(j, false) == nil {
		t.Error("no error")
	}
	r.expect(t, "containers[a b]")
	if r.teardown().Finish(j, true) == nil || len(keepers.IDs(d)) != 1 {
		t.Error("the journal went before the containers")
	}
	r.expect(t, "containers[a b]", "socket", "layers")
}

func TestAFailedStepIsTriedAgain(t *testing.T) {
	r := recorder{broken: "socket"}
	j, d := open(t)
	j.MarkEnded()
	go j.lock.Release()
	keepers.AwaitTeardowns(d)
	if err := r.teardown().Reap(d); err == nil || !strings.Contains(err.Error(), "box-1") {
		t.Errorf("got %v", err)
	}
	r.expect(t, "containers[a b]", "socket", "layers")
	if r.broken = ""; r.teardown().Reap(d) != nil || keepers.AnyDead(d) {
		t.Error("the second try left the journal")
	}
}

func TestJournalsOfOtherReleases(t *testing.T) {
	const containers = "containers[lazaret-old lazaret-old-router]"
	for fields, want := range map[string][]string{
		`"format":1,"inspect":false`:   {containers, "layers", "workspace", "socket"},
		`"format":1,"inspect":true`:    {containers},
		`"format":3`:                   nil,
		`"format":2,"steps":["later"]`: {"containers[]"},
	} {
		d := dirs.Dirs{State: t.TempDir(), Run: t.TempDir()}
		where, _ := json.Marshal(d)
		line := fmt.Appendf(nil, `{%s,"id":"old","dirs":%s}`+"\n", fields, where)
		if err := errors.Join(os.Mkdir(keepers.Directory(d), 0o700), os.WriteFile(keepers.Journal(d, "old"), line, 0o600)); err != nil {
			t.Fatal(err)
		}
		var r recorder
		err := r.teardown().Reap(d)
		r.expect(t, want...)
		if newer := !strings.Contains(fields, `"format":1`); newer != (err != nil) || newer != keepers.AnyDead(d) {
			t.Errorf("%s: %v", fields, err)
		}
	}
}

func TestUnreadLinesComeOnce(t *testing.T) {
	d := dirs.Dirs{State: t.TempDir()}
	unread.Keep(d, "box-1", "one", "two")
	unread.Keep(d, "box-1", "three")
	if got := unread.Take(d); !slices.Equal(got, []string{"one\ntwo\nthree\n"}) || len(unread.Take(d)) > 0 {
		t.Errorf("got %q", got)
	}
}
