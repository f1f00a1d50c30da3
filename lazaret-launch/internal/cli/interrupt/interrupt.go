// Package interrupt lets a verb clear up when a signal ends it.
package interrupt

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"lazaret/lazaret-launch/internal/cli"
)

// interruption is the cause of a context that a signal ended.
type interruption struct{ signal syscall.Signal }

func (i interruption) Error() string { return "stopped by a signal (" + i.signal.String() + ")" }

// Run lets run clear up after a signal or a closed pipe, and then ends with the status that a shell expects.
func Run(ctx context.Context, run func(ctx context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	signals, pipes := make(chan os.Signal, 1), make(chan os.Signal, 1)
	for _, s := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	defer signal.Stop(signals)
	// A write to a closed pipe then fails instead of killing us. The pipe may be one to git, so it ends nothing.
	signal.Notify(pipes, syscall.SIGPIPE)
	defer signal.Stop(pipes)
	go func() {
		select {
		case s := <-signals:
			number, _ := s.(syscall.Signal)
			cancel(interruption{number})
		case <-ctx.Done():
		}
	}()

	err := run(ctx)
	if stopped, ok := errors.AsType[interruption](context.Cause(ctx)); ok && err != nil {
		return Status(stopped.signal)
	}
	return err
}

// Status is that of a program which a signal has ended.
func Status(s syscall.Signal) cli.ExitStatus { return cli.ExitStatus(128 + int(s)) }

// Context ends with the signals by which a user ends a program.
func Context(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}
