package services

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"lazaret/internal/plan"
	"lazaret/internal/proto/wire"
)

func (s *service) runPostStart(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	err := s.runHooks(ctx, "post_start", s.PostStart)
	if err != nil && ctx.Err() == nil {
		s.halt()
	}
	return err
}

// runPreStop comes before any service is stopped, since one's commands may need another. A failure stops nothing.
func (g *Group) runPreStop() {
	ctx, cancel := context.WithTimeout(context.Background(), stopGrace)
	defer cancel()
	var running sync.WaitGroup
	for _, s := range g.services {
		if s.session() == nil || s.hasEnded() {
			continue
		}
		running.Go(func() {
			if err := s.runHooks(ctx, "pre_stop", s.PreStop); err != nil {
				_, _ = fmt.Fprintln(s.output, "lazaret:", err)
			}
		})
	}
	running.Wait()
}

// runHooks runs commands in turn, beside the service's own. They print into its log.
func (s *service) runHooks(ctx context.Context, key string, hooks []plan.ServiceHook) error {
	for index, hook := range hooks {
		command := s.command(hook.Command)
		command.Env = append(command.Env, hook.Env...)
		command.Service.User, command.Dir = cmp.Or(hook.User, command.Service.User), cmp.Or(hook.Dir, command.Dir)
		session, streams, err := s.container.Init.Start(command)
		if err != nil {
			return err
		}
		wire.CloseAll(streams[0])
		s.output.follow(streams[1:])
		select {
		case <-session.Ended():
		case <-ctx.Done():
			return fmt.Errorf("command %d of %s has not finished", index+1, key)
		}
		if status := session.Status(); status != 0 {
			return fmt.Errorf("command %d of %s ended with status %d", index+1, key, status)
		}
	}
	return nil
}
