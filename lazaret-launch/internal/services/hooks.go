package services

import (
	"cmp"
	"context"
	"fmt"
)

// runHooks runs the post_start commands in turn, beside the service's own. They print into its log.
func (s *service) runHooks(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	for index, hook := range s.PostStart {
		command := s.command(hook.Command)
		command.Env = append(command.Env, hook.Env...)
		command.User, command.Dir = cmp.Or(hook.User, command.User), cmp.Or(hook.Dir, command.Dir)
		session, streams, err := s.container.Init.Start(command)
		if err != nil {
			return err
		}
		s.output.follow(streams)
		select {
		case <-session.Ended():
		case <-ctx.Done():
			return fmt.Errorf("command %d of post_start has not finished", index+1)
		}
		if status := session.Status(); status != 0 {
			s.halt()
			return fmt.Errorf("command %d of post_start ended with status %d", index+1, status)
		}
	}
	return nil
}
