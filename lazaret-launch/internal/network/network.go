// Package network is the keeper's side of a sandbox's network: the link to the host, the router's container, and the
// few things that the router may ask of the host.
//
// No address in the sandbox's network maps to the host. The router reaches the host's resolver and proxy only
// through calls on its channel, to addresses that this package chooses. Once the router is ready its messages are
// taken as hostile: they are bounded, and none names a path, a program or an address to connect to.
package network

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/proto/routerkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/event"
	"lazaret/lazaret-launch/internal/network/forward"
	"lazaret/lazaret-launch/internal/network/liveness"
	"lazaret/lazaret-launch/internal/restart"
	"lazaret/lazaret-launch/internal/runtime"
	"lazaret/lazaret-launch/internal/runtime/stage"
	"lazaret/policy/egress"
)

// Config describes the sandbox that the network is for.
type Config struct {
	EditsResolvConf bool // never for a build: Podman itself reads that one

	Egress plan.Egress
	Origin event.Origin
	Dirs   dirs.Dirs
	Tools  runtime.Tools
	Stage  *stage.Stage
	Setenv func(name, value string)
	// Changed, if set, is told when the router or the link dies, comes back, or is lost for good.
	Changed func(restart.Change)
}

// Sidecar is the network of one sandbox.
type Sidecar struct {
	Config
	place         place
	podman        podman
	binary, image string // the router's
	setup         routerkeeper.Setup
	roots         []byte // the host's trust store, in PEM
	refusals      *refusals
	memory        memory
	hostPorts     []*forward.Port
	refreshes     *semaphore.Weighted

	// ctx ends with the network, and takes the link with it. Its cause says why.
	ctx  context.Context
	end  context.CancelCauseFunc
	jobs sync.WaitGroup // the supervisor, the link, and every call of Podman

	router atomic.Pointer[router]      // the latest; nil before the first
	link   atomic.Pointer[runningLink] // nil while there is none
	begun  chan struct{}               // closed when there is a router to send to
	ready  chan struct{}               // closed when the first router serves
}

// The processes that can die, as ps names them.
const (
	partRouter = "router"
	partLink   = "link"
)

var errClosed = errors.New("the sandbox has ended")

// Start starts the link and the router, and gives the sandbox its resolv.conf and variables. It does not wait.
// Unless it fails, the caller must call Close.
func Start(c Config) (*Sidecar, error) {
	binary, err := c.Dirs.Binary("lazaret-router")
	if err != nil {
		return nil, err
	}
	return start(c, binary, c.Stage, realPodman{c.Tools, c.Stage, c.Origin.SandboxID})
}

func start(c Config, binary string, place place, podman podman) (*Sidecar, error) {
	if c.Changed == nil {
		c.Changed = func(restart.Change) {}
	}
	s := &Sidecar{
		Config: c, place: place, podman: podman, binary: binary, image: imageName(binary), refusals: newRefusals(c),
		begun: make(chan struct{}), ready: make(chan struct{}), refreshes: semaphore.NewWeighted(maxRefreshes),
	}
	if err := s.describe(); err != nil {
		return nil, err
	}
	if err := s.openHostPorts(); err != nil {
		s.closeHostPorts()
		return nil, err
	}
	s.ctx, s.end = context.WithCancelCause(context.Background())
	s.jobs.Go(func() {
		s.end(restart.Supervise(s.ctx, s.run, s.Changed))
		if !errors.Is(context.Cause(s.ctx), errClosed) {
			s.abortConnections()
		}
	})
	if c.Egress.Mode != egress.None {
		go liveness.Probe(s.ctx, liveness.Changes(s.ctx), s.socketHolders)
	}
	return s, nil
}

// run is the life of one router, and starts a link if there is none. A link outlives a router, so connections by
// address go on. A new link needs a new router, since only one that is starting may set an interface up.
func (s *Sidecar) run(up func()) (part string, cause error) {
	r, theirs, err := newRouter(s.ctx)
	if err != nil {
		return partRouter, err
	}
	first := s.router.Swap(r) == nil
	if first {
		close(s.begun)
	}
	var podman sync.WaitGroup
	defer podman.Wait()
	defer func() { r.dismiss(cause) }()
	podman.Go(func() {
		defer wire.CloseAll(theirs)
		if err := s.startRouter(theirs, first); err != nil {
			r.end(err)
		}
	})
	host := newHostCalls(r.ctx, s.setup.Proxy, r.send)
	host.login = s.serveLogin
	go func() { r.end(r.listen(s.prepared, func(m routerkeeper.ToKeeper) error { return s.take(m, host) })) }()

	link, err := s.ensureLink()
	if err != nil {
		return partLink, s.failFirst(first, err)
	}
	setup := s.setup
	setup.Memory = s.memory.recall()
	go r.configure(setup)
	for ready, late := r.ready, time.After(startTimeout); ; {
		select {
		case <-ready:
			ready, late = nil, nil
			if first {
				close(s.ready)
			}
			up()
		case <-late:
			err := fail.New("the router did not start in time", "run: lazaret-launch doctor")
			return partRouter, s.failFirst(first, err)
		case <-r.ctx.Done():
			return partRouter, context.Cause(r.ctx)
		case <-link.ended:
			return partLink, link.cause
		}
	}
}

// failFirst lets a launch fail without waiting for Podman.
func (s *Sidecar) failFirst(first bool, cause error) error {
	if first {
		s.end(cause)
	}
	return cause
}

// prepared takes a router's first message, which it sends before it has read a byte from the sandbox.
func (s *Sidecar) prepared(ready *routerkeeper.Ready) error {
	if !s.memory.begin(ready) {
		return nil
	}
	return s.shareTrust(ready.CA)
}

// take returns an error only for a message that an honest router would not send.
func (s *Sidecar) take(untrusted routerkeeper.ToKeeper, host *hostCalls) error {
	switch {
	case untrusted.Call != nil:
		return host.start(*untrusted.Call)
	case untrusted.Refused != nil:
		return s.refusals.add(*untrusted.Refused)
	case untrusted.Named != nil:
		return s.memory.name(*untrusted.Named)
	case untrusted.Granted != "" && s.Egress.Mode == egress.Ask:
		_, err := s.memory.grant(untrusted.Granted)
		return err
	}
	return errors.New("unexpected message")
}

// abortConnections is for when the link has gone. Programs inside would otherwise wait on their sockets for ever.
func (s *Sidecar) abortConnections() {
	_ = s.place.InNetNS(liveness.Abort) // on a kernel that cannot, each ends at its next write
}

// socketHolders lists the processes whose sockets lead to the sandbox's servers: the link, and this one for tunnels.
func (s *Sidecar) socketHolders() []int {
	pids := []int{os.Getpid()}
	if link := s.link.Load(); link != nil && link.pid != 0 && !link.hasEnded() {
		pids = append(pids, link.pid)
	}
	return pids
}

// Ready returns when the rules are in and the router serves.
func (s *Sidecar) Ready(ctx context.Context) error {
	select {
	case <-s.ready:
	case <-s.ctx.Done():
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return context.Cause(s.ctx)
}

// send passes a message to the router of the moment.
func (s *Sidecar) send(message routerkeeper.ToRouter, files ...*os.File) error {
	select {
	case <-s.begun:
		return s.router.Load().send(message, files...)
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
}

// ApproverChannel gives the router a new channel and returns its other end, or nil if the router never asks.
func (s *Sidecar) ApproverChannel() (*os.File, error) {
	if s.Egress.Mode != egress.Ask {
		return nil, nil
	}
	approvers, routers, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	defer wire.CloseAll(routers)
	if s.send(routerkeeper.ToRouter{Approver: true}, routers) != nil {
		wire.CloseAll(approvers)
		return nil, nil // the router has gone, and host commands do not need it
	}
	return approvers, nil
}

// Allow lets the sandbox send any request to a name until it ends.
func (s *Sidecar) Allow(domain egress.Domain) error {
	if s.Egress.Mode == egress.None {
		return fail.New(s.Origin.Sandbox+` has egress = "none"`, "change that in its profile, and launch it again")
	} else if s.ctx.Err() != nil {
		return fail.New(s.Origin.Sandbox+" has no network any more", "launch it again")
	}
	if kept, err := s.memory.grant(domain.String()); err != nil {
		return err
	} else if !kept {
		return fmt.Errorf("%d names have been allowed in %s already", routerkeeper.MaxGrants, s.Origin.Sandbox)
	}
	_ = s.send(routerkeeper.ToRouter{Allow: domain.String()}) // if this router has gone, the next has it from memory
	return nil
}

// Stop ends the link and the router, and returns the closing lines.
func (s *Sidecar) Stop() []string {
	s.end(errClosed)
	s.closeHostPorts()
	if r := s.router.Load(); r != nil {
		<-r.silent
	}
	return s.refusals.summary()
}

// Close returns when the link has ended, and Podman has made all that it will. The container is the caller's to remove.
func (s *Sidecar) Close() {
	s.end(errClosed)
	s.closeHostPorts()
	s.jobs.Wait()
}
