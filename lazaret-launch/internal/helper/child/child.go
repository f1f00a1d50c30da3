// Package child starts one of Lazaret's helpers, with a channel as its standard input.
package child

import (
	"errors"
	"fmt"
	"os"
	"os/exec"

	"lazaret/internal/proto/wire"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/helper"
)

// Process is a helper as its caller sees it. A helper ends when its channel closes.
type Process[In, Out any] struct {
	*wire.Conn[In, Out]
	ended   chan struct{}
	failure error
}

// Command returns the command that runs the helper of this name. It shares the caller's stderr.
func Command(d dirs.Dirs, name string, args ...string) (*exec.Cmd, error) {
	path, err := d.Binary(name)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, helper.Argv(path, args...)[1:]...)
	cmd.Stderr = os.Stderr
	return cmd, nil
}

// Start runs cmd. limit bounds each frame that it sends.
func Start[In, Out any](cmd *exec.Cmd, limit int) (*Process[In, Out], error) {
	socket, theirs, err := wire.SocketPair()
	if err != nil {
		return nil, err
	}
	defer wire.CloseAll(theirs)
	cmd.Stdin = theirs
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	p := &Process[In, Out]{Conn: wire.New[In, Out](socket, limit), ended: make(chan struct{})}
	go func() {
		defer close(p.ended)
		p.failure = cmd.Wait()
	}()
	return p, nil
}

// Wait returns when the helper has ended, with how it failed.
func (p *Process[In, Out]) Wait() error {
	<-p.ended
	return p.failure
}

// End hangs up and waits.
func (p *Process[In, Out]) End() error {
	_ = p.Close()
	return p.Wait()
}

// Ask runs a helper for one request and its answer.
func Ask[In, Out any](d dirs.Dirs, name string, limit int, request Out, args ...string) (answer In, err error) {
	cmd, err := Command(d, name, args...)
	if err != nil {
		return answer, err
	}
	p, err := Start[In, Out](cmd, limit)
	if err != nil {
		return answer, err
	}
	if err = p.Send(request); err == nil {
		answer, err = p.Recv()
	}
	if failure := p.End(); err != nil {
		return answer, fmt.Errorf("%s did not answer: %w", name, errors.Join(failure, err))
	}
	return answer, nil
}
