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
	"lazaret/lazaret-launch/internal/proto/keeperwork"
	"lazaret/policy/push"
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

// An entry says how to serve one kind of request.
type entry struct {
	from  <-chan struct{} // it waits for this stage of the launch; nil: for none
	awake bool            // it is refused while the sandbox is suspended
	serve func() error
}

// table is all that a client may ask.
func (c *control) table(conn *clientkeeper.Server, r clientkeeper.Request) map[clientkeeper.Kind]entry {
	running, execFrom := c.life.running, c.life.running
	if r.Early {
		execFrom = c.workspace.usable
	}
	ask := func(step keeperwork.Step) func() error {
		return func() error { return c.workspace.relay(conn, keeperwork.Call{Step: step}) }
	}
	return map[clientkeeper.Kind]entry{
		clientkeeper.Nothing:      {from: running, serve: func() error { return nil }},
		clientkeeper.KindStop:     {serve: func() error { return c.stop(conn) }},
		clientkeeper.KindApprover: {from: c.life.prepared, serve: func() error { return c.introduceApprover(conn) }},
		clientkeeper.KindExec:     {from: execFrom, awake: true, serve: func() error { return c.exec(conn, *r.Exec) }},
		clientkeeper.KindType:     {from: running, awake: true, serve: func() error { return c.typeIn(*r.Type) }},
		clientkeeper.KindAttach:   {from: running, serve: func() error { return c.attach(conn, *r.Attach) }},
		clientkeeper.KindAllow:    {from: running, serve: func() error { return c.network.allow(r.Allow) }},
		clientkeeper.KindSuspend:  {from: running, serve: c.life.suspend},
		clientkeeper.KindResume:   {from: running, serve: c.resume},
		clientkeeper.KindPublish:  {from: running, serve: func() error { return c.ports.publish(*r.Publish) }},
		clientkeeper.KindSync:     {from: running, serve: ask(keeperwork.Collect)},
		clientkeeper.KindRefresh:  {from: running, serve: ask(keeperwork.Sync)},
		clientkeeper.KindHold:     {from: running, serve: func() error { return c.workspace.hold(conn) }},
		clientkeeper.KindPush:     {from: running, serve: func() error { return c.planPush(conn, *r.Push) }},
	}
}

func (c *control) serve(conn *clientkeeper.Server, request clientkeeper.Request) error {
	kind, err := request.Kind()
	if err != nil {
		return err
	}
	e, name := c.table(conn, request)[kind], c.life.name.name
	if e.from != nil {
		select {
		case <-e.from:
		case <-c.life.console.Ended():
			return console.ErrStopping(name)
		}
	}
	if e.awake && c.isSuspended() {
		return fail.New(name+" is suspended", "run: lazaret-launch resume "+name)
	}
	return e.serve()
}

func (c *control) isSuspended() bool { return c.life.listing.state() == manifest.Suspended }

func (c *control) typeIn(text []byte) error { return c.life.console.Type(text) }

func (c *control) attach(conn *clientkeeper.Server, size clientkeeper.Size) error {
	if c.isSuspended() {
		note := fmt.Sprintf("%s is suspended; to go on: lazaret-launch resume %[1]s", c.life.name.name)
		return c.life.console.Attach(conn, size, note)
	}
	return c.life.console.Attach(conn, size)
}

func (c *control) resume() error {
	return c.life.resume(func() { c.escalation.audit(event.Event{Kind: event.Sandbox, Action: event.Resumed}) })
}

func (c *control) planPush(conn *clientkeeper.Server, request push.Request) error {
	return c.workspace.relay(conn, keeperwork.Call{Step: keeperwork.PlanPush, Push: request})
}

// stop never returns. The connection closes when this process ends, which tells the caller that everything is gone.
func (c *control) stop(conn *clientkeeper.Server) error {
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
