package services

import (
	"context"
	"fmt"
	"time"
)

// wantsRestart says whether the service's policy has it started again, now that it has ended.
func (s *service) wantsRestart() bool {
	isAsked := s.Restart.OnFailure
	if s.session().Status() == 0 {
		isAsked = s.Restart.OnSuccess && !s.RunsOnce
	}
	return isAsked && !s.container.Init.IsLost() && (s.Restart.Most == 0 || s.restarts < s.Restart.Most)
}

// restart starts the command again, after a pause that doubles for as long as it keeps ending soon.
func (s *service) restart(ctx context.Context) error {
	if time.Since(s.started) > steadyTime {
		s.pause = 0
	}
	s.pause = min(max(2*s.pause, firstRestartPause), longestRestartPause)
	s.restarts++
	_, _ = fmt.Fprintf(s.output, "lazaret: it ended with status %d, and is started again\n", s.session().Status())
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(s.pause):
		return s.start()
	}
}

// awaitReadyOrRestart is awaitReady for a service that may end until another is up, and rely on its policy.
func (s *service) awaitReadyOrRestart(ctx context.Context) error {
	for {
		err := s.awaitReady(ctx)
		if !s.hasEnded() || s.session().Status() == 0 || s.restarts >= earlyRestarts || !s.wantsRestart() {
			return err
		}
		if err := s.restart(ctx); err != nil {
			return err
		}
	}
}

// watch follows a service that was ready, until the group stops.
func (g *Group) watch(s *service) {
	for {
		<-s.session().Ended()
		if g.running.Err() != nil || !s.wantsRestart() || s.restart(g.running) != nil {
			break
		}
	}
	if status := s.session().Status(); g.running.Err() == nil && status != 0 {
		g.Ended(s.Name, g.failure(s, fmt.Sprintf("ended with status %d", status)))
	}
}
