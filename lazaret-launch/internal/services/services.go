// Package services runs the databases and other servers of a project beside one sandbox.
//
// Each has a gVisor of its own behind the sandbox's router, so the same rules hold for it. The inits make it answer on
// the sandbox's loopback. It sees nothing of the secrets or the broker, and of the project only copies. From a service
// the keeper takes init's reports, and output that goes to a log as plain text.
package services

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/console"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/lazaret-launch/internal/runtime"
	"lazaret/lazaret-launch/internal/runtime/stage"
	"lazaret/lazaret-launch/internal/services/roster"
)

// Config describes the sandbox that the services are for.
type Config struct {
	Specs     []order.Service
	SandboxID string
	Sandbox   string // its name
	DataRoot  string
	Store     own.Store
	Tools     runtime.Tools
	Stage     *stage.Stage
	HostPorts []plan.Port
	// AddBasics gives a container its init and the files that name hosts, with these further lines.
	AddBasics func(s *stage.Stage, hosts, resolver string) error
	Note      func(line string)
	// Ended is told of a service that was ready, and whose command has since failed.
	Ended func(service string, cause error)
}

// Group is the services of one sandbox. Call Boot, Start and Stop in that order; only Stop must be called.
type Group struct {
	Config
	services []*service
	booting  errgroup.Group
	sandbox  *console.Init
	sharing  sync.Mutex // keeps the calls of sharePorts in order
	paused   atomic.Bool
	running  context.Context // ends when Stop begins
	stop     context.CancelFunc
}

// New starts nothing. A Group may have no services.
func New(c Config) *Group {
	g := &Group{Config: c}
	g.running, g.stop = context.WithCancel(context.Background())
	for index, spec := range c.Specs {
		g.services = append(g.services, &service{Spec: Spec(spec), peer: 1 + index, ready: make(chan struct{})})
	}
	return g
}

// Boot starts a container for each service, and does not wait. Nothing of their images runs before Start.
func (g *Group) Boot(ctx context.Context) {
	makeStorage := sync.OnceValue(func() error { return g.makeStorage(ctx) })
	for _, s := range g.services {
		g.booting.Go(func() error {
			if err := makeStorage(); err != nil {
				return err
			}
			if err := g.boot(ctx, s); err != nil {
				return s.notStarted(err)
			}
			return nil
		})
	}
}

// Start returns when every service is ready. The network's rules must be in place.
func (g *Group) Start(ctx context.Context, sandbox *console.Init) error {
	if err := g.booting.Wait(); err != nil || len(g.services) == 0 {
		return err
	}
	g.sandbox = sandbox
	g.sharePorts()
	go g.followPorts(sandbox)
	starting, ctx := errgroup.WithContext(ctx)
	for _, s := range g.services {
		go g.followPorts(s.container.Init)
		starting.Go(func() error { return g.start(ctx, s) })
	}
	return starting.Wait()
}

func (g *Group) start(ctx context.Context, s *service) error {
	for _, other := range g.services {
		if !slices.Contains(s.After, other.Name) {
			continue
		}
		select {
		case <-other.ready:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if err := s.start(); err != nil {
		return s.notStarted(err)
	}
	if err := s.runPostStart(ctx); err != nil {
		return g.failure(s, "did not start: "+err.Error())
	}
	switch err := s.awaitReadyOrRestart(ctx); {
	case err == nil:
	case errors.Is(err, errSilent):
		g.Note(fmt.Sprintf("service %s listens on no port after %v; "+
			"to say when it is ready, give it ready or a healthcheck",
			s.Name, s.listenWait()))
	case errors.Is(err, errLate):
		return g.failure(s, s.lateness())
	case !errors.Is(err, errEnded):
		return err
	case s.session().Status() != 0 || s.check() != nil && !s.RunsOnce:
		return g.failure(s, fmt.Sprintf("ended with status %d before it was ready", s.session().Status()))
	}
	go g.watch(s)
	g.sharePorts()
	close(s.ready)
	return nil
}

func (s *service) notStarted(err error) error {
	return fmt.Errorf("service %s did not start: %w", s.Name, err)
}

// failure says what happened to a service, with the last that it printed.
func (g *Group) failure(s *service, what string) error {
	if s.hasEnded() {
		s.halt()
	}
	printed := s.output.last()
	advice := slices.Clone(s.Lacks)
	if strings.Contains(strings.ToLower(printed), "in use") {
		advice = append(advice, "the others' ports answer on its localhost, unless it has them in expose or EXPOSE")
	}
	hint := strings.Join(append(advice,
		"to see all that it printed: lazaret-launch logs "+g.Sandbox+" "+s.Name), "\n")
	if s.FromCompose {
		hint = roster.WithSkipAdvice(hint, s.Name)
	}
	return fail.New(strings.TrimSpace("service "+s.Name+" "+what+"\n"+printed), hint)
}

// Pause freezes the services with their sandbox, which could have left a program of its own running in one.
func (g *Group) Pause() error {
	g.paused.Store(true)
	return g.eachRunning((*runtime.Guest).Pause)
}

// Resume undoes Pause.
func (g *Group) Resume() error {
	g.paused.Store(false)
	return g.eachRunning((*runtime.Guest).Resume)
}

func (g *Group) eachRunning(do func(*runtime.Guest) error) error {
	var errs []error
	for _, s := range g.services {
		if !s.container.Init.IsLost() {
			errs = append(errs, do(s.container.Guest))
		}
	}
	return errors.Join(errs...)
}

// Stop returns when nothing of any service can run.
func (g *Group) Stop() error {
	g.stop()
	_ = g.booting.Wait() // Start has reported it, or the launch had failed already
	deadline := time.Now()
	if !g.paused.Load() {
		deadline = deadline.Add(plan.LongestStop)
		g.runPreStop()
	}
	errs := make([]error, len(g.services))
	var stopping sync.WaitGroup
	for index, s := range g.services {
		stopping.Go(func() {
			if err := s.stop(deadline); err != nil {
				errs[index] = fmt.Errorf("service %s: %w", s.Name, err)
			}
		})
	}
	stopping.Wait()
	return errors.Join(errs...)
}
