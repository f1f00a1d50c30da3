package keeper

import (
	"context"
	"errors"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/console"
	"lazaret/lazaret-launch/internal/order"
)

// inspect keeps a sandbox that has no parts, no name and no manifest, and only runs commands.
// It lasts until the launcher hangs up, and answers that once the sandbox is dead.
func inspect(o order.Order, launcher *clientkeeper.Server) {
	ctx, abort := lifetimeWith(launcher)
	box := newSandbox(o, string(order.Inspect), func(string) {})
	defer box.tearDown()

	err := startInspecting(ctx, box, abort)
	if err == nil {
		_ = launcher.Send(clientkeeper.Reply{Started: box.id})
		<-ctx.Done()
	}
	_ = launcher.Send(console.ExitReply(fail.ExitLazaret, nil, errors.Join(causeOf(ctx, err), box.kill())))
}

func startInspecting(ctx context.Context, box *sandbox, abort func(error)) error {
	if err := box.open(); err != nil {
		return err
	}
	if err := box.boot(ctx, abort); err != nil {
		return err
	}
	return listen(box.launch, abort, func(r call) error {
		if r.Exec == nil {
			return errors.New("this sandbox only runs commands")
		}
		return box.exec(r.conn, *r.Exec)
	})
}
