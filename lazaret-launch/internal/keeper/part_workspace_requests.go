package keeper

import (
	"context"
	"errors"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/proto/keeperwork"
)

// concernsGit reports whether a request is for workspacePart.serve.
func concernsGit(r clientkeeper.Request) bool { return r.Sync || r.Refresh || r.Hold || r.Push != nil }

func (w *workspacePart) serve(ctx context.Context, conn *clientkeeper.Server, request clientkeeper.Request) error {
	if w.worker == nil {
		return errors.New("this sandbox has no project")
	}
	call := keeperwork.Call{Step: keeperwork.Collect}
	switch {
	case request.Hold:
		return w.hold(conn)
	case request.Push != nil:
		call.Step, call.Push = keeperwork.PlanPush, *request.Push
	case request.Refresh:
		call.Step = keeperwork.Sync
	}
	answer, err := w.worker.call(ctx, call)
	reply := clientkeeper.Failure(err)
	reply.Notes, reply.Push = answer.Lines, answer.Push
	return conn.Send(reply)
}

// hold lasts until the client hangs up, even past the sandbox's end: the last import waits for a host command to die.
func (w *workspacePart) hold(conn *clientkeeper.Server) error {
	holding, err := w.worker.begin(context.Background(), keeperwork.Call{Step: keeperwork.Hold})
	if err != nil {
		return err
	}
	defer holding.Close()
	if _, err := holding.next(); err != nil {
		return err
	}
	if err := conn.Send(clientkeeper.Reply{}); err != nil {
		return err
	}
	_, _ = conn.Recv()
	return nil
}
