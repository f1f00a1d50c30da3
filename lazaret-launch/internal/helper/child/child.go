// Package child starts one of Lazaret's helpers, with a channel as its standard input.
package child

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"lazaret/internal/proto/wire"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/crash"
	"lazaret/lazaret-launch/internal/helper"
)

// Process is a helper as its caller sees it. A helper ends when its channel closes.
type Process[In, Out any] struct {
	*wire.Conn[In, Out]
	process *os.Process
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

// Confined is Command for a helper that may be taken over. It gets no variable, no terminal and no stderr of ours.
func Confined(d dirs.Dirs, name string, args ...string) (*exec.Cmd, error) {
	cmd, err := Command(d, name, args...)
	if err != nil {
		return nil, err
	}
	cmd.Dir, cmd.Env, cmd.Stderr = "/", []string{}, nil
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd, nil
}

// Start runs cmd. limit bounds each frame that it sends. If cmd has no stderr, its last words go into Wait's error.
func Start[In, Out any](cmd *exec.Cmd, limit int) (*Process[In, Out], error) {
	socket, theirs, err := wire.SocketPair()
	if err != nil {
		return nil, err
	}
	defer wire.CloseAll(theirs)
	cmd.Stdin = theirs
	said := &crash.Words{Program: filepath.Base(cmd.Path)}
	if cmd.Stderr == nil {
		cmd.Stderr, cmd.WaitDelay = said, time.Second
	}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	p := &Process[In, Out]{Conn: wire.New[In, Out](socket, limit), process: cmd.Process, ended: make(chan struct{})}
	go func() {
		defer close(p.ended)
		if err := cmd.Wait(); err != nil {
			p.failure = &Crash{Program: said.Program, Cause: err, Trace: strings.TrimSpace(said.String())}
		}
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

// Kill is End for a helper that may not obey. One that is ending by itself gets a moment to say why.
func (p *Process[In, Out]) Kill() error {
	defer time.AfterFunc(time.Second, func() { _ = p.process.Kill() }).Stop()
	return p.End()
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
		return answer, cmp.Or(failure, fmt.Errorf("%s did not answer: %w", name, err))
	}
	return answer, nil
}

// Become replaces this process with a helper, which keeps its terminal and its id. It returns only if that fails.
func Become(d dirs.Dirs, name string, args ...string) error {
	path, err := d.Binary(name)
	if err != nil {
		return err
	}
	return syscall.Exec(path, helper.Argv(path, args...), os.Environ())
}
