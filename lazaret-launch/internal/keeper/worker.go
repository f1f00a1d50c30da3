package keeper

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"

	"lazaret/internal/fail"
	"lazaret/internal/proto/wire"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/helper/child"
	"lazaret/lazaret-launch/internal/proto/keeperwork"
)

// worker is a lazaret-work.
type worker struct {
	*child.Process[struct{}, keeperwork.Call]
}

func startWorker(d dirs.Dirs) (*worker, error) {
	cmd, err := child.Command(d, keeperwork.Program)
	if err != nil {
		return nil, err
	}
	cmd.Stderr = nil                                      // see package crash
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // a signal to the keeper's group leaves it to collect
	process, err := child.Start[struct{}, keeperwork.Call](cmd, 0)
	if err != nil {
		return nil, err
	}
	return &worker{process}, nil
}

// A workCall lasts until it is closed.
type workCall struct{ *net.UnixConn }

// begin starts a call. The end of ctx interrupts it, but its reply still tells when the step is over.
func (w *worker) begin(ctx context.Context, call keeperwork.Call) (workCall, error) {
	socket, theirs, err := wire.SocketPair()
	if err != nil {
		return workCall{}, err
	}
	defer wire.CloseAll(theirs)
	if err := w.Send(call, theirs); err != nil {
		return workCall{}, errors.Join(fmt.Errorf("%s has ended: %w", keeperwork.Program, err), socket.Close())
	}
	context.AfterFunc(ctx, func() { _ = socket.CloseWrite() })
	return workCall{socket}, nil
}

func (c workCall) next() (keeperwork.Reply, error) {
	reply, err := wire.Read[keeperwork.Reply](c, keeperwork.MaxFrame)
	if err != nil {
		return reply, fmt.Errorf("%s did not answer: %w", keeperwork.Program, err)
	}
	if reply.Error != "" {
		err = fail.New(reply.Error, reply.Hint)
	}
	return reply.Unquoted(), err
}

// call is for a step that has one reply, and leaves nothing going on.
func (w *worker) call(ctx context.Context, call keeperwork.Call) (keeperwork.Reply, error) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	c, err := w.begin(ctx, call)
	if err != nil {
		return keeperwork.Reply{}, err
	}
	defer c.Close()
	return c.next()
}

// callOnce starts a worker for a step that needs no sandbox.
func callOnce(step keeperwork.Step, launch keeperwork.Launch) (lines []string, err error) {
	w, err := startWorker(launch.Dirs)
	if err != nil {
		return nil, err
	}
	reply, err := w.call(context.Background(), keeperwork.Call{Step: step, Launch: &launch})
	return reply.Lines, errors.Join(err, w.End())
}
