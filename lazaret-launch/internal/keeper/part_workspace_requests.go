package keeper

import (
	"context"
	"errors"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/proto/keeperwork"
)

var errNoProject = errors.New("this sandbox has no project")

// relay answers a client with the worker's reply to one call.
func (w *workspacePart) relay(conn *clientkeeper.Server, call keeperwork.Call) error {
	if w.worker == nil {
		return errNoProject
	}
	answer, err := w.worker.call(w.life.ctx, call)
	reply := clientkeeper.Failure(err)
	reply.Notes, reply.Push = answer.Lines, answer.Push
	return conn.Send(reply)
}

// hold lasts until the client hangs up, even past the sandbox's end: the last import waits for a host command to die.
func (w *workspacePart) hold(conn *clientkeeper.Server) error {
	if w.worker == nil {
		return errNoProject
	}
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
