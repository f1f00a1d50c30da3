// Package console joins the commands in a sandbox to the people who watch them.
//
// From the sandbox it takes init's reports, none of which does more than end a session, and terminal output, which it
// only carries to and from a confined filter.
package console

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/wire"
)

// Console is the sandbox's own command, whoever is watching it, and Lazaret's lines for them.
type Console struct {
	stop    func(unix.Signal) // asks for the sandbox to end, starting with this signal
	ended   chan struct{}     // closed once the closing lines are complete
	changed chan struct{}     // wakes WatchActivity

	attaching sync.Mutex // held through an attach, so that Close can wait one out
	closed    bool

	mu      sync.Mutex
	name    string   // the sandbox's, once main is set
	main    *Session // nil until the command has started
	viewer  *viewer  // nil when detached
	closing []note
	waiting int // callers of AwaitEnd
	asking  bool
	log     *Log // nil once it has been started
}

// New makes the launcher the first viewer. If that goes without detaching, the sandbox is stopped.
func New(launcher *clientkeeper.Server, stop func(unix.Signal)) *Console {
	c := &Console{stop: stop, ended: make(chan struct{}), changed: make(chan struct{}, 1)}
	c.viewer = &viewer{conn: launcher, owner: true}
	go c.follow(c.viewer)
	return c
}

func (c *Console) current() (*viewer, *Session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.viewer, c.main
}

// Main returns the sandbox's own command, or nil until that has started.
func (c *Console) Main() *Session {
	_, main := c.current()
	return main
}

// Start starts the sandbox's own command with start, and hands its streams to the launcher.
// With detach, it lets the launcher go instead.
func (c *Console) Start(name string, detach bool, start func() (*Session, []*os.File, error)) error {
	launcher, _ := c.current()
	if launcher == nil {
		return errors.New("the launcher has gone")
	}
	c.attaching.Lock()
	defer c.attaching.Unlock()
	main, streams, err := start()
	if err != nil {
		return err
	}
	defer wire.CloseAll(streams...)
	c.mu.Lock()
	c.name, c.main = name, main
	c.mu.Unlock()
	if detach {
		c.toBackground(main)
		c.drop(launcher)
		launcher.send(clientkeeper.Reply{Started: name, Exit: new(0)})
	} else {
		launcher.send(clientkeeper.Reply{Started: name}, streams...)
	}
	return nil
}

// drop says whether v was still the one watching.
func (c *Console) drop(v *viewer) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.viewer != v {
		return false
	}
	c.viewer = nil
	return true
}

// follow serves a viewer until it goes.
func (c *Console) follow(v *viewer) {
	for {
		request, err := v.next()
		main := c.Main()
		switch {
		case err != nil:
			c.lose(v, main)
			return
		case main == nil:
		case request.Stop:
			c.stop(unix.Signal(request.Signal))
		case request.Detach && main.screen != nil && c.drop(v):
			c.toBackground(main)
			v.send(ExitReply(0, []string{"detached; to come back: lazaret-launch attach " + c.name}, nil))
		default:
			main.obey(request)
		}
	}
}

// lose deals with a viewer whose connection has ended. One that was still watching has been killed.
func (c *Console) lose(v *viewer, main *Session) {
	killed := c.drop(v)
	if killed && v.owner {
		c.stop(unix.SIGHUP)
	}
	if killed && main != nil {
		main.detach()
	}
	v.leave(main, killed)
}

// Attach makes conn the viewer, in place of any other, and serves it until it goes. It shows it notes first.
func (c *Console) Attach(conn *clientkeeper.Server, size clientkeeper.Size, notes ...string) error {
	main := c.Main()
	if main.screen == nil {
		return fail.New(c.name+" was started without a terminal, so there is nothing to attach to",
			"open a shell in it with: lazaret-launch exec "+c.name)
	}
	v := &viewer{conn: conn}
	previous, err := c.replaceViewer(v, main.screen)
	if err != nil {
		return err
	}
	if previous != nil {
		previous.send(ExitReply(0, []string{"detached: another terminal has attached to " + c.name}, nil))
	}
	for _, line := range notes {
		c.Alert(line)
	}
	main.screen.setSize(size)
	main.Redraw()
	c.follow(v)
	return nil
}

func (c *Console) replaceViewer(v *viewer, screen *screen) (previous *viewer, err error) {
	c.attaching.Lock()
	defer c.attaching.Unlock()
	if c.closed {
		return nil, ErrStopping(c.name)
	}
	stream, err := screen.attach()
	if err != nil {
		return nil, err
	}
	v.send(clientkeeper.Reply{Started: c.name}, stream)
	wire.CloseAll(stream)
	c.mu.Lock()
	defer c.mu.Unlock()
	previous, c.viewer = c.viewer, v
	return previous, nil
}

// Close refuses every later Attach. The viewer that is there stays until End.
func (c *Console) Close() {
	c.attaching.Lock()
	defer c.attaching.Unlock()
	c.closed = true
}

// Release ends the main command's filter, which would otherwise outlive the keeper by a moment.
func (c *Console) Release() {
	if main := c.Main(); main != nil {
		main.release()
	}
}

// ErrStopping is the answer to a request that comes too late.
func ErrStopping(name string) error {
	return fail.New(name+" is stopping", "lazaret-launch ps shows what is running")
}
