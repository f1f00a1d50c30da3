package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"lazaret/internal/proto/wire"
)

var errOutOfTurn = errors.New("it sent a message out of turn")

// exchange tracks the open requests of one channel to a hostile peer. Only the channel's reader calls next, begin,
// cancel and end.
type exchange[In, Out any] struct {
	channel  *wire.Conn[In, Out]
	last     uint64 // the highest sequence number so far
	handlers sync.WaitGroup
	sending  sync.Mutex // one answer is encoded at a time

	mu   sync.Mutex
	open map[uint64]context.CancelCauseFunc
}

// serveChannel is the channel's only reader, until take refuses a message or the sandbox is no longer attached.
// Requests that are open then still get their answers.
func serveChannel[In, Out any](s *sandbox, peer string, channel *wire.Conn[In, Out],
	take func(*exchange[In, Out], In) error,
) {
	context.AfterFunc(s.attached, func() { _ = channel.SetReadDeadline(time.Now()) })
	x := &exchange[In, Out]{channel: channel, open: map[uint64]context.CancelCauseFunc{}}
	var err error
	for err == nil {
		var message In
		if message, err = channel.Recv(); err == nil {
			err = take(x, message)
		}
	}
	hungUp := errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) || errors.Is(err, syscall.ECONNRESET)
	if !hungUp && s.attached.Err() == nil {
		s.report("its "+peer+" is cut off", err)
	}
	x.end(cmp.Or(context.Cause(s.attached), errGone))
}

// next accepts a sequence number only once, so no request can be replayed under another's number.
func (x *exchange[In, Out]) next(seq uint64, mostOpen int, noun string) error {
	if seq <= x.last {
		return errOutOfTurn
	}
	x.last = seq
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(x.open) >= mostOpen {
		return fmt.Errorf("it has too many %s open", noun)
	}
	return nil
}

// begin runs handle in a goroutine. The request stays open until it is answered or forgotten, or handle returns.
func (x *exchange[In, Out]) begin(ctx context.Context, seq uint64, handle func(context.Context)) {
	ctx, cancel := context.WithCancelCause(ctx)
	x.mu.Lock()
	x.open[seq] = cancel
	x.mu.Unlock()
	x.handlers.Go(func() {
		defer cancel(nil)
		defer x.forget(seq)
		handle(ctx)
	})
}

func (x *exchange[In, Out]) forget(seq uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.open, seq)
}

// cancel allows for a message that crossed the answer.
func (x *exchange[In, Out]) cancel(seq uint64) error {
	if seq > x.last {
		return errOutOfTurn
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if cancel := x.open[seq]; cancel != nil {
		cancel(errWithdrawn)
	}
	return nil
}

// send closes the channel if the peer does not take the message. answers is the number of the request that it ends,
// or 0. That stays open until its turn to be sent, so a peer that reads nothing cannot pile up output here.
func (x *exchange[In, Out]) send(message Out, answers uint64) error {
	x.sending.Lock()
	defer x.sending.Unlock()
	x.forget(answers)
	_ = x.channel.SetWriteDeadline(time.Now().Add(sendTime))
	err := x.channel.Send(message)
	if err != nil {
		_ = x.channel.Close()
	}
	return err
}

// end withdraws what is still open, waits for the handlers and closes the channel.
func (x *exchange[In, Out]) end(cause error) {
	x.mu.Lock()
	for _, cancel := range x.open {
		cancel(cause)
	}
	x.mu.Unlock()
	x.handlers.Wait()
	_ = x.channel.Close()
}
