// Package spawn starts a keeper.
package spawn

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/podman"
	"lazaret/lazaret-launch/internal/workspace/identity"
)

// Process is a keeper as the launcher that started it sees it.
type Process struct {
	*clientkeeper.Client
	stderr *os.File
}

// Keeper starts a keeper, in a session of its own, and waits until it listens. It holds nothing until Order.
func Keeper(d dirs.Dirs, tools podman.Tools) (*Process, error) {
	path, err := d.Binary(order.Program)
	if err != nil {
		return nil, err
	}
	argv := helper.Argv(path)
	if tools.Root {
		return start(tools.Direct(argv...))
	}
	join := tools.JoinNamespace(argv...)
	if join == nil {
		// This starts the pause process. A child of Podman's would have its AppArmor label, which may not signal pasta.
		_, _ = tools.Output(context.Background(), "unshare", "true")
		join = tools.JoinNamespace(argv...)
	}
	if join != nil {
		if p, err := start(join); err == nil {
			return p, nil
		}
	}
	// setsid forks, so that Podman does not stay in memory as the keeper's parent.
	return start(tools.Command(context.Background(), append([]string{"unshare", "setsid", "--fork"}, argv...)...))
}

func start(cmd *exec.Cmd) (*Process, error) {
	socket, theirs, err := wire.SocketPair()
	if err != nil {
		return nil, err
	}
	fd, err := unix.MemfdCreate("keeper-stderr", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, errors.Join(err, socket.Close(), theirs.Close())
	}
	p := &Process{
		Client: wire.New[clientkeeper.Reply, clientkeeper.Request](socket, clientkeeper.MaxFrame),
		stderr: os.NewFile(uintptr(fd), "stderr"),
	}
	cmd.Stdin = theirs
	cmd.Stderr = p.stderr
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// A descriptor that the launcher inherited would keep its caller waiting for as long as the sandbox runs.
	_ = unix.CloseRange(3, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC)
	err = cmd.Start()
	wire.CloseAll(theirs)
	if err == nil {
		go func() { _ = cmd.Wait() }()
		_, err = p.Recv()
	}
	if err != nil {
		err = fmt.Errorf("cannot enter Podman's user namespace: %w%s", err, p.LastWords())
		return nil, errors.Join(err, p.Close(), p.stderr.Close())
	}
	return p, nil
}

// Order tells the keeper what to do.
func (p *Process) Order(o order.Order) error {
	if o.Task == order.Foreground || o.Task == order.Background {
		project, err := identity.Of(o.Plan.DataRoot, o.Plan.Project)
		if err != nil {
			return err
		}
		o.ProjectKey, o.WorkDir = project.Key, project.Dir
	}
	return wire.New[clientkeeper.Reply, order.Order](p.UnixConn, 0).Send(o)
}

// LastWords returns the start of what the keeper, or Podman before it, wrote to stderr, on a new line.
func (p *Process) LastWords() string {
	text, _ := io.ReadAll(io.NewSectionReader(p.stderr, 0, 4<<10))
	if text = bytes.TrimSpace(text); len(text) == 0 {
		return ""
	}
	return "\n" + string(text)
}

// Chore has a keeper do a task that concerns what a profile has saved.
// Only Reset needs Podman's user namespace, and so Tools.
func Chore(o order.Order) (answer []string, err error) {
	if o.Task != order.Reset {
		o.Tools = podman.Tools{Root: true} // which has Keeper enter no namespace
	}
	process, err := Keeper(o.Dirs, o.Tools)
	if err != nil {
		return nil, err
	}
	defer process.Close()
	if err := process.Order(o); err != nil {
		return nil, err
	}
	reply, err := process.Recv()
	return reply.Notes, errors.Join(err, reply.Err())
}
