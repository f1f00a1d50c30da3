package services

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/proto/wire"
)

var (
	errEnded  = errors.New("it has ended")
	errSilent = errors.New("it has no check, and listens on no port")
	errLate   = errors.New("it is late")
)

// awaitReady returns one of those errors, or why ctx ended, unless the service is ready.
func (s *service) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, readyTimeout+s.StartPeriod, errLate)
	defer cancel()
	if s.RunsOnce {
		return s.poll(ctx, func() bool { return false })
	}
	check := s.check()
	if check != nil {
		// One that names a port is left in peace until it listens, but not for ever: it may never use that port.
		grace := time.Now().Add(listenWaitOtherwise)
		isStarting := func() bool { return s.namesAPort() && !s.listens() && time.Now().Before(grace) }
		if err := s.poll(ctx, func() bool { return !isStarting() && s.passes(ctx, check) }); err != nil {
			return err
		}
	}
	// A check can pass too soon: over a Unix socket while a database is being made, or at another service's port.
	deadline := time.Now().Add(s.listenWait())
	listens := false
	err := s.poll(ctx, func() bool {
		listens = s.listens()
		return listens || time.Now().After(deadline)
	})
	if err == nil && !listens && check == nil {
		return errSilent
	}
	return err
}

func (s *service) listens() bool { return len(s.container.Init.Listening()) > 0 }

func (s *service) listenWait() time.Duration {
	switch {
	case s.check() != nil:
		return listenWaitAfterCheck
	case s.namesAPort():
		return listenWaitWithPort
	}
	return listenWaitOtherwise
}

func (s *service) poll(ctx context.Context, done func() bool) error {
	for start := time.Now(); !done(); {
		pause := min(max(time.Since(start)/10, shortestPause), longestPause)
		select {
		case <-s.session().Ended():
			return errEnded
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
	if s.hasEnded() {
		return errEnded
	}
	return nil
}

// passes runs the check once, inside the service's container.
func (s *service) passes(ctx context.Context, check []string) bool {
	session, streams, err := s.container.Init.Start(s.command(check))
	if err != nil {
		return false
	}
	defer wire.CloseAll(streams[1:]...)
	wire.CloseAll(streams[0])
	for _, stream := range streams[1:] {
		go func() { _, _ = io.Copy(io.Discard, stream) }()
	}
	defer session.Signal(unix.SIGKILL)
	select {
	case <-session.Ended():
		s.checkStatus = session.Status()
		return s.checkStatus == 0
	case <-ctx.Done():
	case <-time.After(checkTimeout):
	}
	return false
}

// lateness says what a service that is not ready was waited for with.
func (s *service) lateness() string {
	waited := readyTimeout + s.StartPeriod
	if s.RunsOnce {
		return fmt.Sprintf("has not finished after %v", waited)
	}
	return fmt.Sprintf("is not ready after %v: `%s` ends with status %d",
		waited, strings.Join(s.check(), " "), s.checkStatus)
}
