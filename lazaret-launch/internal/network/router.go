package network

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/proto/routerkeeper"
	"lazaret/internal/proto/wire"
)

// router is the keeper's end of one router process. A sandbox may have several, one after another.
type router struct {
	channel *routerkeeper.KeeperEnd

	// ctx ends when the router is of no more use. Its cause says why.
	ctx context.Context
	end context.CancelCauseFunc

	configured chan struct{} // closed when the set-up has been sent
	ready      chan struct{} // closed when the router has confirmed it
	silent     chan struct{} // closed when the router has sent its last message
}

// newRouter also returns the descriptor that the process is to inherit.
func newRouter(ctx context.Context) (*router, *os.File, error) {
	ours, theirs, err := wire.SocketPair()
	if err != nil {
		return nil, nil, err
	}
	r := &router{configured: make(chan struct{}), ready: make(chan struct{}), silent: make(chan struct{})}
	r.channel = wire.New[routerkeeper.ToKeeper, routerkeeper.ToRouter](ours, routerkeeper.MaxToKeeper)
	r.ctx, r.end = context.WithCancelCause(ctx)
	return r, theirs, nil
}

// configure has no deadline: a large set-up waits in the socket until the router has started.
func (r *router) configure(setup routerkeeper.Setup) {
	if r.channel.Send(routerkeeper.ToRouter{Setup: &setup}) == nil {
		close(r.configured)
	}
}

// listen is the channel's only reader. It returns why the router is of no more use.
func (r *router) listen(prepared func(*routerkeeper.Ready) error, take func(routerkeeper.ToKeeper) error) error {
	defer close(r.silent)
	first, err := r.channel.Recv()
	switch {
	case err != nil:
		return fail.New("the router ended before it was ready", "run: lazaret-launch doctor")
	case first.Ready == nil:
		why := escape.Text(escape.Clip(first.Failed))
		return fail.New("the router did not start: "+why, "run: lazaret-launch doctor")
	}
	if err := prepared(first.Ready); err != nil {
		return err
	}
	close(r.ready)
	for {
		message, err := r.channel.Recv()
		if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
			return errors.New("the router ended")
		} else if err == nil {
			err = take(message)
		}
		if err != nil {
			return fmt.Errorf("the router broke off: %s", escape.Text(escape.Clip(err.Error())))
		}
	}
}

func (r *router) send(message routerkeeper.ToRouter, files ...*os.File) error {
	select {
	case <-r.configured:
	case <-r.ctx.Done():
		return context.Cause(r.ctx)
	}
	_ = r.channel.SetWriteDeadline(time.Now().Add(sendTimeout))
	err := r.channel.Send(message, files...)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		r.end(errors.New("the router has stopped answering"))
	}
	return err
}

// dismiss tells the router to exit, and reads what it has yet to say.
func (r *router) dismiss(cause error) {
	r.end(cause)
	_ = r.channel.CloseWrite()
	select {
	case <-r.ready:
		select {
		case <-r.silent:
		case <-time.After(lastWords):
		}
	default:
	}
	_ = r.channel.Close()
	<-r.silent
}
