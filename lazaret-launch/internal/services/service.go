package services

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"sync"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/proto/wire"
	"lazaret/lazaret-launch/internal/boot"
	"lazaret/lazaret-launch/internal/console"
	"lazaret/lazaret-launch/internal/network/veth"
	"lazaret/lazaret-launch/internal/runtime"
	"lazaret/lazaret-launch/internal/runtime/stage"
	"lazaret/lazaret-launch/internal/services/roster"
)

// service is one container of a Group.
type service struct {
	Spec
	peer      int // see egress.Peers
	container boot.Container
	output    *output
	ready     chan struct{} // closed once those that depend on it may start
	mounts    []plan.Mount
	lacksDir  bool // its image has no working_dir

	mu     sync.Mutex
	main   *console.Session // nil until it has been started
	isOver bool

	// These belong to the goroutine that starts the service, and then to the one that watches it.
	checkStatus int // of the last check that ended
	started     time.Time
	restarts    int
	pause       time.Duration // before the last restart
}

// boot returns when the container holds an init, and nothing else.
func (g *Group) boot(ctx context.Context, s *service) error {
	if len(s.argv()) == 0 {
		return fail.New("its image names no command", "set its command")
	}
	annex, err := g.Stage.Annex(filepath.Join("services", s.Name))
	if err != nil {
		return err
	}
	if err := errors.Join(g.AddBasics(annex, s.Hosts, s.Resolver), s.mountAll(annex)); err != nil {
		return err
	}
	if s.output, err = openOutput(roster.LogPath(g.Store, s.Name)); err != nil {
		return err
	}
	mounts, err := annex.Mounts()
	if err != nil {
		return err
	}
	spec := runtime.GuestSpec{
		SandboxID: g.SandboxID, Name: runtime.ServiceName(g.SandboxID, s.Name), Hostname: s.Names()[0],
		Image: s.From.ID, DataRoot: g.DataRoot, Mounts: mounts, Peer: s.peer,
		ReadOnly: s.ReadOnly, Offline: s.Offline, Ulimits: s.Ulimits,
	}
	// The loss of its init ends its session too, and that is watched.
	return s.container.Start(ctx, g.Tools, annex, spec, func(error) { g.refuseClients(s, annex) })
}

// refuseClients gives a dead service's addresses to the kernel's stack, where nothing listens. Its clients would
// otherwise get no answer at all, and wait for minutes.
func (g *Group) refuseClients(s *service, annex *stage.Stage) {
	if g.running.Err() == nil && s.container.Kill() == nil {
		_, _ = veth.Plug(annex, s.peer) // then they do wait
	}
}

func (s *service) start() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isOver {
		return errEnded
	}
	main, streams, err := s.container.Init.StartMain(s.command(s.argv()))
	if err != nil {
		return err
	}
	s.main, s.started = main, time.Now()
	s.output.follow(streams[1:])
	go func() {
		if s.OpenInput {
			<-main.Ended()
		}
		wire.CloseAll(streams[0])
	}()
	return nil
}

// session is the latest run of the service's command, or nil.
func (s *service) session() *console.Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.main
}

// end keeps the command from being started again.
func (s *service) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isOver = true
}

// halt kills the service, and waits for its last words, which may still be in the pipes.
func (s *service) halt() {
	s.end()
	_ = s.container.Kill()
	s.output.reading.Wait()
}

func (s *service) hasEnded() bool {
	select {
	case <-s.session().Ended():
		return true
	default:
		return false
	}
}

// stop gives the service time to save its data, and returns when nothing of it can run.
func (s *service) stop(deadline time.Time) error {
	s.end()
	if main := s.session(); main != nil {
		main.Signal(s.stopSignal())
		select {
		case <-main.Ended():
		case <-time.After(min(cmp.Or(s.StopGrace, stopGrace), time.Until(deadline))):
		}
	}
	if err := s.container.Kill(); err != nil || s.output == nil {
		return err
	}
	return s.output.close()
}
