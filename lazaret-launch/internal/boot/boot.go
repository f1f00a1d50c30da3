// Package boot starts a container under gVisor, and meets its init.
package boot

import (
	"context"
	"errors"
	"net"
	"time"

	"lazaret/internal/proto/keeperinit"
	"lazaret/lazaret-launch/internal/console"
	"lazaret/lazaret-launch/internal/runtime"
	"lazaret/lazaret-launch/internal/runtime/stage"
)

// timeout is how long Podman and gVisor get to bring init up. Dozens of launches may share two cores.
const timeout = 3 * time.Minute

// Container is a container whose first process is Lazaret's init, which runs nothing by itself.
type Container struct {
	Booting func() // if set, it is told when Podman has been started

	Guest *runtime.Guest // nil until Podman has been started
	Init  *console.Init  // nil until Start has succeeded
}

// Start returns when init has connected. lost is called if contact with it ever ends.
// Kill must follow, even if Start fails.
func (c *Container) Start(
	ctx context.Context, tools runtime.Tools, s *stage.Stage, spec runtime.GuestSpec, lost func(error),
) error {
	listener, err := s.ShareSocket(keeperinit.SocketName)
	if err != nil {
		return err
	}
	defer func() { _ = s.Unshare(keeperinit.SocketName) }()
	defer func() { _ = listener.Close() }()
	if c.Guest, err = tools.StartGuest(s, spec); err != nil {
		return err
	}
	if c.Booting != nil {
		c.Booting()
	}
	socket, err := c.accept(ctx, listener)
	if err != nil {
		return err
	}
	if err := c.Guest.Hold(); err != nil {
		return err
	}
	c.Init, err = console.Greet(socket, lost)
	return err
}

func (c *Container) accept(ctx context.Context, listener *net.UnixListener) (*net.UnixConn, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errors.New("it took too long"))
	defer cancel()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	go func() { giveUp(c.Guest.AwaitFailure(ctx)) }()
	context.AfterFunc(ctx, func() { _ = listener.Close() })

	socket, err := listener.AcceptUnix()
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return socket, err
}

// Kill returns once nothing in the container can run.
func (c *Container) Kill() error {
	if c.Guest == nil {
		return nil
	}
	return c.Guest.Kill()
}
