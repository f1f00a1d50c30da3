package workverb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/cli/interrupt"
	"lazaret/lazaret-launch/internal/pager"
	"lazaret/lazaret-launch/internal/workspace/transaction"
)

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

// clearingUp is interrupt.Run for a verb that may page its output, or be cut short in a transaction.
func clearingUp(ctx context.Context, run func(ctx context.Context) error) error {
	return interrupt.Run(ctx, func(ctx context.Context) error {
		err := run(ctx)
		if ctx.Err() != nil && (errors.Is(err, transaction.ErrUnchanged) || errors.Is(err, transaction.ErrStuck)) {
			fail.Print(os.Stderr, cli.Program, err)
		}
		if errors.Is(err, pager.ErrClosed) {
			return interrupt.Status(syscall.SIGPIPE)
		}
		return err
	})
}
