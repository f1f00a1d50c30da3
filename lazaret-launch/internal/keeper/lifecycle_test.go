package keeper

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/keeperinit"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/manifest"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/console"
	"lazaret/lazaret-launch/internal/console/consoletest"
)

// diary notes the steps of a box and its parts, and fails the one named broken.
type diary struct {
	broken string
	mu     sync.Mutex
	steps  []string
}

var errBroken = errors.New("broken")

func (d *diary) note(step string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.steps = append(d.steps, step); step == d.broken {
		return errBroken
	}
	return nil
}

type notingPart struct {
	*diary
	name string
}

func (p *notingPart) prepare(context.Context) error { return p.note(p.name + ".prepare") }
func (p *notingPart) ready(context.Context) error   { return p.note(p.name + ".ready") }
func (p *notingPart) started(context.Context)       { _ = p.note(p.name + ".started") }
func (p *notingPart) finish(context.Context)        { _ = p.note(p.name + ".finish") }
func (p *notingPart) release()                      { _ = p.note(p.name + ".release") }
func (p *notingPart) report() []string {
	_ = p.note(p.name + ".report")
	return []string{p.name + "'s line"}
}

// bareBox is an init with no sandbox around it.
type bareBox struct {
	*diary
	socket *net.UnixConn
	init   *console.Init

	limit     error
	limitRead int
}

func (b *bareBox) boot(_ context.Context, lost func(error)) (err error) {
	if err = b.note("boot"); err == nil {
		b.init, err = console.Greet(b.socket, lost)
	}
	return err
}

func (b *bareBox) startMain(command clientkeeper.Command) (*console.Session, []*os.File, error) {
	_ = b.note("command")
	return b.init.StartMain(command)
}

func (b *bareBox) limitReached() error {
	b.limitRead++
	return b.limit
}

func (b *bareBox) revive() error { return b.note("revive") }
func (b *bareBox) pause() error  { return b.note("pause") }
func (b *bareBox) resume() error { return b.note("resume") }
func (b *bareBox) kill() error   { return b.note("kill") }

type result struct {
	status int
	err    error
	lines  []string
}

// life is a lifecycle under way, with two parts: b follows a at every step but report.
type life struct {
	*lifecycle
	*diary
	init consoletest.Init
	done chan result
}

func begin(t *testing.T, broken string) life {
	d, runDir := &diary{broken: broken}, t.TempDir()+"/run"
	name, err := claimName(t.Context(), runDir, "", "box")
	if err != nil {
		t.Fatal(err)
	}
	_, launcher := consoletest.NewClient(t)
	init, socket := consoletest.NewInit(t)
	ctx, abort := context.WithCancelCause(t.Context())
	l := &lifecycle{
		ctx: ctx, abort: abort, trace: func(string) {}, name: name, box: &bareBox{diary: d, socket: socket},
		console: console.New(launcher, func(unix.Signal) {}), listing: newListing(runDir, manifest.Manifest{ID: "box-1"}),
	}
	facts := launch{
		name: name.name, dirs: dirs.Dirs{Run: runDir, State: t.TempDir()},
		plan: plan.Plan{Project: t.TempDir(), DataRoot: t.TempDir()},
	}
	l.recorder = &recorder{launch: facts, note: l.console.Note}
	a, b := &notingPart{d, "a"}, &notingPart{d, "b"}
	all := parts{
		{name: "a", part: a, after: after{reportStep: {b}}},
		{name: "b", part: b, after: after{prepareStep: {a}, readyStep: {a}, startedStep: {a}, finishStep: {a}}},
	}
	assembled, done := make(chan struct{}), make(chan result, 1)
	go func() {
		status, err := l.run(func() (parts, error) { close(assembled); return all, nil })
		lines, _ := l.console.End(status, err)
		done <- result{status, err, lines}
	}()
	<-assembled
	return life{l, d, init, done}
}

// expect also checks what holds after every ending: nothing is listed, and the name is free.
func (l life) expect(t *testing.T, status int, steps string) result {
	t.Helper()
	got := <-l.done
	if took := strings.Join(l.steps, " "); took != steps || got.status != status {
		t.Errorf("status %d (%v) after\n%s\nwant %d after\n%s", got.status, got.err, took, status, steps)
	}
	if _, err := claimName(t.Context(), l.listing.runDir, "box", ""); err != nil || len(manifest.List(l.listing.runDir)) > 0 {
		t.Errorf("the sandbox is still there: %v", err)
	}
	if records, err := outcome.List(l.recorder.dirs.State); strings.Contains(steps, "command") != (len(records) == 1) {
		t.Errorf("recorded: %+v, %v", records, err)
	} else if len(records) == 1 && records[0].Status != status {
		t.Errorf("recorded: %+v", records[0])
	}
	return got
}

const (
	starting = "a.prepare b.prepare boot a.ready b.ready command a.started b.started"
	closing  = " kill b.report a.report"
)

func TestStepsComeInTheDeclaredOrder(t *testing.T) {
	l := begin(t, "")
	<-l.running
	if listed := manifest.List(l.listing.runDir); len(listed) != 1 || listed[0].State != manifest.Running {
		t.Errorf("listed: %+v", listed)
	}
	if second, err := claimName(t.Context(), l.listing.runDir, "", "box"); err != nil || second.name != "box-2" {
		t.Errorf("a second launch got %+v, %v", second, err)
	}
	l.init.Exit(keeperinit.MainSession, 3)
	got := l.expect(t, 3, starting+" a.finish b.finish"+closing)
	if !slices.Equal(got.lines, []string{"a's line", "b's line"}) || got.err != nil {
		t.Errorf("got %+v", got)
	}
}

func TestNoCommandRunsAfterAFailure(t *testing.T) {
	for broken, steps := range map[string]string{
		"a.prepare": "a.prepare",
		"boot":      "a.prepare b.prepare boot",
		"b.ready":   "a.prepare b.prepare boot a.ready b.ready",
	} {
		if got := begin(t, broken).expect(t, fail.ExitLazaret, steps+closing); !errors.Is(got.err, errBroken) {
			t.Errorf("%s: %v", broken, got.err)
		}
	}
}

func TestAStopSignalsTheCommandAndCollectsItsWork(t *testing.T) {
	l := begin(t, "")
	<-l.running
	l.abort(stopRequest{unix.SIGINT})
	if order, _ := l.init.Next(consoletest.Signals); order.Signal != int(unix.SIGINT) {
		t.Errorf("got %+v", order)
	}
	l.init.Exit(keeperinit.MainSession, 130)
	l.expect(t, 130, starting+" a.finish b.finish"+closing)
}

func TestADeadSandboxIsAskedForNothing(t *testing.T) {
	l := begin(t, "")
	<-l.running
	_ = l.init.Close()
	if got := l.expect(t, fail.ExitLazaret, starting+closing); got.err == nil {
		t.Error("no cause")
	}
}

func TestALimitGivesOneStatusWhicheverProcessItKills(t *testing.T) {
	const finishing = " a.finish b.finish"
	for name, c := range map[string]struct {
		end           func(consoletest.Init)
		status, reads int
		steps         string
	}{
		"the command": {func(i consoletest.Init) { i.Exit(keeperinit.MainSession, 137) }, fail.ExitLazaret, 1, finishing},
		"gVisor":      {func(i consoletest.Init) { _ = i.Close() }, fail.ExitLazaret, 1, " revive" + finishing},
		"neither":     {func(i consoletest.Init) { i.Exit(keeperinit.MainSession, 0) }, 0, 0, finishing},
	} {
		l := begin(t, "")
		<-l.running
		box, _ := l.box.(*bareBox)
		box.limit = errors.New("out of memory")
		c.end(l.init)
		got := l.expect(t, c.status, starting+c.steps+closing)
		if isNamed := got.err != nil && strings.Contains(got.err.Error(), "out of memory"); isNamed != (c.status != 0) || box.limitRead != c.reads {
			t.Errorf("%s: %v, after %d looks at the limit", name, got.err, box.limitRead)
		}
	}
}

func TestASuspendedSandboxNeverRunsAgainUnasked(t *testing.T) {
	l := begin(t, "")
	<-l.running
	audited := 0
	audit := func() { audited++ }
	if l.resume(audit) == nil {
		t.Error("a running sandbox was resumed")
	}
	if err := errors.Join(l.suspend(), l.resume(audit), l.suspend()); err != nil || audited != 1 {
		t.Fatalf("%v, %d records", err, audited)
	}
	l.abort(stopRequest{unix.SIGTERM})
	if got := <-l.done; got.status != 137 || slices.Contains(l.steps, "a.finish") {
		t.Errorf("%+v after %q", got, l.steps)
	}
}

func TestASandboxThatCannotBeSuspendedEnds(t *testing.T) {
	l := begin(t, "pause")
	<-l.running
	if l.suspend() == nil {
		t.Error("no error")
	}
	l.init.Exit(keeperinit.MainSession, 143)
	if got := <-l.done; !errors.Is(got.err, errBroken) || !slices.Contains(l.steps, "kill") {
		t.Errorf("%+v after %q", got, l.steps)
	}
}
