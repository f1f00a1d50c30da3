// Package keeper is the process that owns one sandbox, from before its first resource until after its last.
//
// It runs as uid 0 of Podman's user namespace, detached from any terminal. It reads no configuration: it is handed a
// plan. This package holds the order of a sandbox's life, and reads nothing that a sandbox wrote: package console
// takes its output, and package journal knows what to clear away.
package keeper

import (
	"context"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/lazaret-launch/internal/console"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/runtime"
)

// Main runs the keeper on the socket that spawn.Keeper made its standard input.
func Main() error {
	launcher, err := helper.Channel[clientkeeper.Request, clientkeeper.Reply](clientkeeper.MaxFrame)
	if err != nil {
		return err
	}
	if err := launcher.Send(clientkeeper.Reply{}); err != nil {
		return err
	}
	o, err := wire.Read[order.Order](launcher.UnixConn, clientkeeper.MaxFrame)
	if err != nil {
		return err
	}
	switch o.Task {
	case order.Reap:
		return launcher.Send(console.ExitReply(0, nil, teardown(o.Dirs, runtime.Tools{Tools: o.Tools}).Reap(o.Dirs)))
	case order.Rescan:
		return launcher.Send(console.ExitReply(0, nil, resumeScans(o.Dirs)))
	case order.Edition, order.Idle, order.Touch, order.Saved, order.Reset:
		answer, err := chore(o)
		return launcher.Send(console.ExitReply(0, answer, err))
	case order.Build:
		build(o, launcher)
	case order.Inspect:
		inspect(o, launcher)
	default:
		keep(o, launcher)
	}
	return nil
}

// A stopRequest ends a sandbox in an orderly way, starting with this signal to its command.
type stopRequest struct{ signal unix.Signal }

func (stopRequest) Error() string { return "the sandbox was stopped" }

// lifetime returns a context that ends when the sandbox must. Its cause is a stopRequest, or the error that ended it.
func lifetime() (context.Context, context.CancelCauseFunc) {
	ctx, abort := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	go func() {
		received, _ := (<-signals).(unix.Signal)
		ownSignal.Store(&received)
		abort(stopRequest{unix.SIGTERM})
	}()
	return ctx, abort
}

// lifetimeWith is a lifetime that also ends when the launcher hangs up.
func lifetimeWith(launcher *clientkeeper.Server) (context.Context, context.CancelCauseFunc) {
	ctx, abort := lifetime()
	go func() {
		_, _ = launcher.Recv()
		abort(stopRequest{unix.SIGHUP})
	}()
	return ctx, abort
}
