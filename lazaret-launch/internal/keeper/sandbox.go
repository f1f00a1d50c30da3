package keeper

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"

	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/boot"
	"lazaret/lazaret-launch/internal/console"
	"lazaret/lazaret-launch/internal/journal"
	"lazaret/lazaret-launch/internal/journal/unread"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/runtime"
	"lazaret/lazaret-launch/internal/runtime/limits"
	"lazaret/lazaret-launch/internal/runtime/stage"
	"lazaret/lazaret-launch/internal/services"
	"lazaret/lazaret-launch/internal/terminal"
)

// sandbox is what every sandbox has, with parts or without: a journal, a stage, a container and its init.
type sandbox struct {
	launch
	trace func(step string)
	env   *environment

	// beforeBoot, if set, learns of all the mounts.
	beforeBoot func([]plan.Mount) error

	// open sets these.
	limitWarnings []string
	journal       *journal.Journal
	stage         *stage.Stage
	rootfs        string // "" unless the image is the host's

	// boot sets these.
	container boot.Container
	spec      runtime.GuestSpec
	booted    atomic.Pointer[boot.Container] // a copy for other goroutines, since revive changes the container

	services *services.Group // frozen with the sandbox

	dead bool // kill has succeeded
}

func newSandbox(o order.Order, name string, trace func(string)) *sandbox {
	id := name + "-" + strings.ToLower(rand.Text()[:8])
	l := launch{id: id, name: name, plan: o.Plan, dirs: o.Dirs, tools: runtime.Tools{Tools: o.Tools}, image: o.Image}
	l.serviceSpecs, l.purpose, l.fromTask = o.Services, o.Purpose, o.FromTask
	l.commit, l.scratch, l.began = o.Commit, o.Scratch, o.Began
	return &sandbox{launch: l, trace: trace, env: &environment{profile: o.Plan.Env}}
}

// openStage starts the journal with record, and then makes an empty stage.
func (s *sandbox) openStage(record journal.Record) (err error) {
	if err := dirs.MakePrivate(s.dirs.Run); err != nil {
		return err
	}
	s.tools.Limits, err = limits.Enter(s.id, s.plan.Limits, func(line string) {
		s.limitWarnings = append(s.limitWarnings, line)
	})
	if err != nil {
		return err
	}
	if s.journal, err = journal.Open(record); err != nil {
		return err
	}
	dir := filepath.Join(manifest.Dir(s.dirs.Run, s.id), "stage")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if s.stage, err = stage.New(dir); err != nil {
		return err
	}
	if memInfo := s.tools.Limits.MemInfo(); memInfo != nil {
		return s.stage.SetMemInfo(memInfo)
	}
	return nil
}

// open starts the journal, and then makes the stage, with what every sandbox has on it.
func (s *sandbox) open() (err error) {
	record := s.firstRecord()
	record.Containers = []string{runtime.SandboxName(s.id)}
	if err := s.openStage(record); err != nil {
		return err
	}
	s.rootfs, err = addBasics(s.launch, s.stage, s.env)
	s.trace("stage filled")
	return err
}

func (s *sandbox) boot(ctx context.Context, lost func(error)) error {
	mounts, err := s.stage.Mounts()
	if err == nil && s.beforeBoot != nil {
		err = s.beforeBoot(mounts)
	}
	if err != nil {
		return err
	}
	s.spec = runtime.GuestSpec{
		SandboxID: s.id, Name: runtime.SandboxName(s.id), Hostname: s.hostname(),
		Image: s.image.ID, Rootfs: s.rootfs, DataRoot: s.plan.DataRoot, Mounts: mounts,
		SharesLayers: s.plan.Scope != plan.ScopeSandbox, Docker: s.plan.Docker,
	}
	return s.startContainer(ctx, lost)
}

// startContainer returns when its init has connected.
func (s *sandbox) startContainer(ctx context.Context, lost func(error)) error {
	s.container.Booting = func() { s.trace("podman run started") }
	if err := s.container.Start(ctx, s.tools, s.stage, s.spec, lost); err != nil {
		return fmt.Errorf("the sandbox did not start: %w", cmp.Or(s.limitReached(), err))
	}
	s.booted.Store(new(s.container))
	return nil
}

func (s *sandbox) init() *console.Init { return s.booted.Load().Init }

func (s *sandbox) limitReached() error { return s.tools.Limits.Cause() }

func (s *sandbox) revive() error {
	if err := s.container.Kill(); err != nil {
		return err
	}
	s.tools.Limits.Kill()
	s.spec.Name += "-revived"
	if err := s.journal.AddContainers(s.spec.Name); err != nil {
		return err
	}
	return s.startContainer(context.Background(), func(error) {})
}

func (s *sandbox) startMain(command clientkeeper.Command) (*console.Session, []*os.File, error) {
	if err := s.complete(&command); err != nil {
		return nil, nil, err
	}
	return s.init().StartMain(command)
}

// exec runs a further command for the client on conn.
func (s *sandbox) exec(conn *clientkeeper.Server, command clientkeeper.Command) error {
	if err := s.complete(&command); err != nil {
		return err
	}
	session, streams, err := s.init().Start(command)
	if err == nil {
		session.Serve(conn, s.name, streams)
	}
	return err
}

// complete gives a client's command its environment, its directory and its terminal's description.
func (s *sandbox) complete(command *clientkeeper.Command) error {
	for _, entry := range command.Env {
		term, isTerm := strings.CutPrefix(entry, "TERM=")
		if name := terminal.TerminfoName(term); isTerm && name != "" && command.Terminfo != nil {
			if err := s.stage.Share(path.Join(terminfoDir, name), command.Terminfo); err != nil {
				return err
			}
		}
	}
	command.Terminfo = nil
	command.Env = s.env.with(command.Env)
	if s.purpose == plan.ForProfile {
		command.Dir = cmp.Or(command.Dir, plan.Home)
	}
	command.Dir = cmp.Or(command.Dir, path.Join(plan.Workspace, s.plan.Subdir))
	return nil
}

func (s *sandbox) pause() error  { return errors.Join(s.container.Guest.Pause(), s.services.Pause()) }
func (s *sandbox) resume() error { return errors.Join(s.services.Resume(), s.container.Guest.Resume()) }

func (s *sandbox) kill() error {
	err := s.container.Kill()
	s.dead = err == nil
	if s.journal != nil {
		s.journal.MarkEnded()
	}
	return err
}

// tearDown is a keeper's last act.
func (s *sandbox) tearDown() {
	if s.journal == nil {
		return
	}
	steps := teardown(s.dirs, s.tools)
	if err := steps.Finish(s.journal, s.dead); err != nil {
		line := fmt.Sprintf("could not clear everything of %s away; the next launch tries again: %v", s.name, err)
		unread.Keep(s.dirs, s.id, line)
	}
	_ = steps.Reap(s.dirs) // for a keeper that died after this one began; the next launch reports a failure
}
