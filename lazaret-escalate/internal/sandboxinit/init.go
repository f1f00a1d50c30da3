// Package sandboxinit is the init inside a sandbox. It starts what the keeper orders, gives it a terminal, and reaps.
//
// It enforces nothing: it runs among hostile processes, as the same user.
package sandboxinit

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/keeperinit"
	"lazaret/internal/proto/wire"
	"lazaret/internal/systemstore"
	"lazaret/internal/version"
	"lazaret/lazaret-escalate/internal/docker"
)

type supervisor struct {
	keeper  *wire.Conn[keeperinit.Order, keeperinit.Report]
	reserve *reserve
	docker  *docker.Engine // set before the main session starts
	ports   *ports

	// mu is held across each fork and each wait, so that no child is reaped before it is recorded.
	mu       sync.Mutex
	sessions map[uint32]*session
}

// Main serves the keeper until it hangs up.
func Main() error {
	if os.Getpid() != 1 {
		return errors.New("init runs only as the first process of a sandbox")
	}
	socket, err := wire.Dial(keeperinit.SocketPath)
	if err != nil {
		return err
	}
	s := &supervisor{
		keeper:   wire.New[keeperinit.Order, keeperinit.Report](socket, clientkeeper.MaxFrame),
		reserve:  takeReserve(),
		sessions: map[uint32]*session{},
	}
	if s.ports, err = openPorts(s.reportPorts); err != nil {
		return err
	}
	if err := s.keeper.Send(keeperinit.Report{Version: version.Version}); err != nil {
		return err
	}
	s.handleSignals()
	// Login shells reset PATH. This fails where /usr is read-only, and the generated /etc/profile serves there.
	_ = os.Symlink(plan.ClientPath, "/usr/local/bin/lazaret-escalate")
	linkHostPath()
	configurePnpm()
	addCertificates := sync.OnceFunc(systemstore.Add)
	placeLogins()
	for {
		order, files, err := s.keeper.RecvFiles()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if order.Start != nil { // by then the router has made the CA
			addCertificates()
		}
		s.obey(order, files)
	}
}

func (s *supervisor) obey(order keeperinit.Order, files []*os.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	target := s.sessions[order.Session]
	switch {
	case order.Start != nil:
		if order.Session == keeperinit.MainSession {
			s.offerDocker(*order.Start, files)
		}
		started := &session{id: order.Session, inService: order.Start.Service != nil}
		if status := started.start(*order.Start, files); status != 0 {
			go s.end(started, status)
			return
		}
		s.reserve.withholdFrom(started.pid)
		s.sessions[order.Session] = started
	case order.Ports != nil:
		s.ports.set(*order.Ports)
	case order.Probe:
		_ = s.keeper.Send(keeperinit.Report{Signs: signs(target)}) // a lost keeper ends Main
	case target == nil: // it has just ended
	case order.Resize != nil && target.terminal != nil:
		target.terminal.resize(*order.Resize, target.pid)
	case order.Signal != 0:
		_ = unix.Kill(-target.pid, syscall.Signal(order.Signal))
	}
}

// offerDocker gives the sandbox's engine, if it has one, the variables of its own command. That command's streams
// are in files, and stderr is the last.
func (s *supervisor) offerDocker(command clientkeeper.Command, files []*os.File) {
	var err error
	if s.docker, err = docker.Listen(environment(os.Environ(), command.Env)); err != nil && len(files) > 0 {
		fail.Print(files[len(files)-1], "lazaret", fmt.Errorf("the sandbox has no Docker engine: %w", err))
	}
}

var (
	stopSignals    = []os.Signal{unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT} // as from podman stop
	serviceSignals = []os.Signal{unix.SIGUSR1, unix.SIGUSR2, unix.SIGWINCH}
)

func (s *supervisor) handleSignals() {
	children, requests := make(chan os.Signal, 1), make(chan os.Signal, 4)
	signal.Notify(children, unix.SIGCHLD)
	signal.Notify(requests, slices.Concat(stopSignals, serviceSignals, []os.Signal{unix.SIGPIPE})...)
	go func() {
		for {
			select {
			case <-children:
				s.reap()
			case received := <-requests:
				if number, ok := received.(syscall.Signal); ok && number != unix.SIGPIPE {
					s.passOn(number)
				}
			}
		}
	}()
}

// passOn gives the main command a signal that init got.
func (s *supervisor) passOn(number syscall.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch main := s.sessions[keeperinit.MainSession]; {
	case main == nil:
	case main.inService: // kill -HUP 1 is meant for a server, and not for its workers
		_ = unix.Kill(main.pid, number)
	case slices.Contains(stopSignals, os.Signal(number)):
		_ = unix.Kill(-main.pid, number)
	}
}

func (s *supervisor) reap() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG|unix.WUNTRACED, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if pid <= 0 {
			return
		}
		for _, owner := range s.sessions {
			switch {
			case owner.pid != pid:
			case status.Stopped(): // no shell stands above it to bring it back
				_ = unix.Kill(-pid, unix.SIGCONT)
			default:
				delete(s.sessions, owner.id)
				go s.end(owner, exitStatus(status))
			}
		}
	}
}

func exitStatus(status unix.WaitStatus) uint8 {
	if status.Signaled() {
		return uint8(128 + status.Signal())
	}
	return uint8(status.ExitStatus())
}

// end reports a session once all of its terminal output is on its way.
func (s *supervisor) end(ended *session, status uint8) {
	if ended.id == keeperinit.MainSession {
		s.docker.KeepImages()
		_ = unix.Kill(-1, unix.SIGKILL)
	}
	if ended.terminal != nil {
		ended.terminal.close(ended.pid)
	}
	// A service's check that has passed must not be ahead of its ports.
	s.ports.look()
	_ = s.keeper.Send(keeperinit.Report{Session: ended.id, Status: status}) // a lost keeper ends Main
}
