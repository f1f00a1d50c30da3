package workverb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/pager"
	"lazaret/lazaret-launch/internal/workspace/transaction"
)

// interruption is the cause of a context that a signal ended.
type interruption struct{ signal syscall.Signal }

func (i interruption) Error() string { return "stopped by a signal (" + i.signal.String() + ")" }

// clearingUp lets run clear up after a signal or a closed pipe, and then ends with the status that a shell expects.
func clearingUp(ctx context.Context, run func(ctx context.Context) error) error {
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

	const bySignal = 128
	err := run(ctx)
	if stopped, ok := errors.AsType[interruption](context.Cause(ctx)); ok && err != nil {
		if errors.Is(err, transaction.ErrUnchanged) || errors.Is(err, transaction.ErrStuck) {
			fail.Print(os.Stderr, cli.Program, err)
		}
		return cli.ExitStatus(bySignal + int(stopped.signal))
	}
	if errors.Is(err, pager.ErrClosed) {
		return cli.ExitStatus(bySignal + int(syscall.SIGPIPE))
	}
	return err
}

// confirmUnlessEnded is confirm, which a signal ends too.
func confirmUnlessEnded(ctx context.Context, yes bool, question, refused string) error {
	answer := make(chan error, 1)
	go func() { answer <- cli.Confirm(yes, question, refused) }()
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		fmt.Fprintln(os.Stderr)
		return context.Cause(ctx)
	}
}
