package keeper

import (
	"errors"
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
)

// control passes each request on a sandbox's control socket to whom it concerns.
type control struct {
	life       *lifecycle
	box        *sandbox
	ports      *portsPart
	network    *networkPart
	escalation *escalationPart
	workspace  *workspacePart
	health     *health
}

// A moment is when a request is served. Until then it waits.
type moment int

const (
	anyTime moment = iota
	afterPrepare
	afterStart
	whileAwake // as afterStart, but it is refused while the sandbox is suspended
)

// An entry says how to serve one kind of request.
type entry struct {
	isAsked func(call) bool
	when    moment
	serve   func(*control, call) error
}

// table is all that a client may ask.
var table = []entry{
	{func(r call) bool { return r.Stop }, anyTime, (*control).stop},
	{func(r call) bool { return r.Approver }, afterPrepare, (*control).introduceApprover},
	{func(r call) bool { return r.Exec != nil }, whileAwake, (*control).exec},
	{func(r call) bool { return r.Type != nil }, whileAwake, (*control).typeIn},
	{func(r call) bool { return r.Attach != nil }, afterStart, (*control).attach},
	{func(r call) bool { return r.Allow != "" }, afterStart, (*control).allow},
	{func(r call) bool { return r.Suspend }, afterStart, (*control).suspend},
	{func(r call) bool { return r.Resume }, afterStart, (*control).resume},
	{func(r call) bool { return r.Publish != nil }, afterStart, (*control).publish},
	{func(r call) bool { return r.Sync }, afterStart, (*control).collect},
	{func(r call) bool { return r.Refresh }, afterStart, (*control).refresh},
	{func(r call) bool { return r.Hold }, afterStart, (*control).hold},
	{func(r call) bool { return r.Push != nil }, afterStart, (*control).planPush},
}

// entryFor refuses a request that asks for several things, since only one of them would be done.
func entryFor(r call) (entry, error) {
	asked := slices.DeleteFunc(slices.Clone(table), func(e entry) bool { return !e.isAsked(r) })
	switch len(asked) {
	case 0:
		return entry{when: afterStart, serve: func(*control, call) error { return nil }}, nil
	case 1:
		return asked[0], nil
	}
	return entry{}, errors.New("a request may ask for only one thing")
}

func (c *control) serve(r call) error {
	e, err := entryFor(r)
	if err != nil {
		return err
	}
	name, reached := c.life.name.name, c.life.running
	if e.when == afterPrepare {
		reached = c.life.prepared
	} else if r.Exec != nil && r.Early {
		reached = c.workspace.usable
	}
	if e.when != anyTime {
		select {
		case <-reached:
		case <-c.life.console.Ended():
			return console.ErrStopping(name)
		}
	}
	if e.when == whileAwake && c.isSuspended() {
		return fail.New(name+" is suspended", "run: lazaret-launch resume "+name)
	}
	return e.serve(c, r)
}

func (c *control) isSuspended() bool { return c.life.listing.state() == manifest.Suspended }

func (c *control) exec(r call) error    { return c.box.exec(r.conn, *r.Exec) }
func (c *control) typeIn(r call) error  { return c.life.console.Type(*r.Type) }
func (c *control) allow(r call) error   { return c.network.allow(r.Allow) }
func (c *control) publish(r call) error { return c.ports.publish(*r.Publish) }
func (c *control) hold(r call) error    { return c.workspace.hold(r.conn) }
func (c *control) suspend(call) error   { return c.life.suspend() }

func (c *control) attach(r call) error {
	if c.isSuspended() {
		note := fmt.Sprintf("%s is suspended; to go on: lazaret-launch resume %[1]s", c.life.name.name)
		return c.life.console.Attach(r.conn, *r.Attach, note)
	}
	return c.life.console.Attach(r.conn, *r.Attach)
}

func (c *control) resume(call) error {
	return c.life.resume(func() { c.escalation.audit(event.Event{Kind: event.Sandbox, Action: event.Resumed}) })
}

func (c *control) collect(r call) error {
	return c.workspace.relay(r.conn, keeperwork.Call{Step: keeperwork.Collect})
}

func (c *control) refresh(r call) error {
	return c.workspace.relay(r.conn, keeperwork.Call{Step: keeperwork.Sync})
}

func (c *control) planPush(r call) error {
	return c.workspace.relay(r.conn, keeperwork.Call{Step: keeperwork.PlanPush, Push: *r.Push})
}

// stop never returns. The connection closes when this process ends, which tells the caller that everything is gone.
func (c *control) stop(r call) error {
	lines := c.life.console.AwaitEnd(func() { c.life.abort(stopRequest{unix.SIGTERM}) })
	_ = r.conn.Send(clientkeeper.Reply{Notes: lines})
	select {}
}

// introduceApprover hands out new channels, and returns when that approver hangs up. The keeper reads neither channel.
func (c *control) introduceApprover(r call) error {
	err := c.health.introduce(r.conn, func() error { return c.sendChannels(r.conn) })
	if err == nil {
		c.followApprover(r.conn)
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
