package keeper

import (
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/internal/state/event"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/console"
)

// control passes each request on a sandbox's control socket to whom it concerns.
type control struct {
	life       *lifecycle
	exec       func(*clientkeeper.Server, clientkeeper.Command) error
	ports      *portsPart
	network    *networkPart
	escalation *escalationPart
	workspace  *workspacePart
	health     *health
}

func (c *control) serve(conn *clientkeeper.Server, request clientkeeper.Request) error {
	life, name := c.life, c.life.name.name
	if request.Stop {
		c.stop(conn)
	}
	answerable := life.running
	if request.Approver {
		answerable = life.prepared
	} else if request.Early {
		answerable = c.workspace.usable
	}
	select {
	case <-answerable:
	case <-life.console.Ended():
		return console.ErrStopping(name)
	}
	suspended := life.listing.state() == manifest.Suspended
	switch {
	case (request.Exec != nil || request.Type != nil) && suspended:
		return fail.New(name+" is suspended", "run: lazaret-launch resume "+name)
	case request.Exec != nil:
		return c.exec(conn, *request.Exec)
	case request.Type != nil:
		return life.console.Type(*request.Type)
	case request.Attach != nil && suspended:
		note := fmt.Sprintf("%s is suspended; to go on: lazaret-launch resume %[1]s", name)
		return life.console.Attach(conn, *request.Attach, note)
	case request.Attach != nil:
		return life.console.Attach(conn, *request.Attach)
	case request.Approver:
		return c.introduceApprover(conn)
	case request.Allow != "":
		return c.network.allow(request.Allow)
	case request.Suspend:
		return life.suspend()
	case request.Resume:
		return life.resume(func() { c.escalation.audit(event.Event{Kind: event.Sandbox, Action: event.Resumed}) })
	case request.Publish != nil:
		return c.ports.publish(*request.Publish)
	case concernsGit(request):
		return c.workspace.serve(life.ctx, conn, request)
	}
	return nil
}

// stop never returns. The connection closes when this process ends, which tells the caller that everything is gone.
func (c *control) stop(conn *clientkeeper.Server) {
	lines := c.life.console.AwaitEnd(func() { c.life.abort(stopRequest{unix.SIGTERM}) })
	_ = conn.Send(clientkeeper.Reply{Notes: lines})
	select {}
}

// introduceApprover hands out new channels, and returns when that approver hangs up. The keeper reads neither channel.
func (c *control) introduceApprover(conn *clientkeeper.Server) error {
	err := c.health.introduce(conn, func() error { return c.sendChannels(conn) })
	if err == nil {
		c.followApprover(conn)
	}
	return err
}

func (c *control) sendChannels(conn *clientkeeper.Server) error {
	// The router's goes first: the broker's is what lets a waiting launch go on.
	router, err := c.network.approverChannel()
	if err != nil {
		return err
	}
	broker, err := c.escalation.approverChannel()
	if err == nil {
		files := []*os.File{broker, router, c.escalation.project} // the project's directory follows the channels
		files = slices.DeleteFunc(files, func(file *os.File) bool { return file == nil })
		reply := clientkeeper.Reply{Broker: broker != nil, Router: router != nil}
		for _, secret := range c.network.plan.Egress.Secrets {
			reply.Secrets = append(reply.Secrets, []byte(secret.Value))
		}
		err = conn.Send(reply, files...)
	}
	wire.CloseAll(broker, router)
	return err
}

// followApprover returns when the approver hangs up, which ends its prompts.
func (c *control) followApprover(conn *clientkeeper.Server) {
	defer c.life.console.SetAsking(false)
	for request, err := conn.Recv(); err == nil; request, err = conn.Recv() {
		if request.Asking != nil {
			c.life.console.SetAsking(*request.Asking > 0)
		}
	}
}
