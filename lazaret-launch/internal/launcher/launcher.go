// Package launcher turns a plan into an order, has a keeper or a task's runner carry that out, and relays the terminal.
package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"
	"unicode/utf8"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/client"
	"lazaret/lazaret-launch/internal/config"
	"lazaret/lazaret-launch/internal/journal/unread"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/secretcommand"
	"lazaret/lazaret-launch/internal/settings"
	"lazaret/lazaret-launch/internal/setup"
	"lazaret/lazaret-launch/internal/trace"
)

// Launcher starts sandboxes with the settings of its Reader.
type Launcher struct {
	settings.Reader
	Clock trace.Clock
}

// Options are what a command line says of a launch, besides its settings.
type Options struct {
	Name    string // "": the first free one after the profile's
	Detach  bool
	NoSetup bool
	IsAgent bool // it is the profile's own command that starts
	IsLook  bool // it only looks at a task's work, and leaves the task's outcome as it is
	isTrial bool

	Task    string
	Timeout time.Duration // of the task; 0: that of the settings
}

// resolve finds or makes the images that p needs, and says what the user should know before a launch.
func (l *Launcher) resolve(ctx context.Context, p plan.Plan, flags Options) (order.Order, error) {
	if err := l.attachLogin(ctx, &p, flags); err != nil {
		return order.Order{}, err
	}
	// This comes after the login, which may have taken a key's place.
	if err := secretcommand.Run(p.Egress.Secrets); err != nil {
		return order.Order{}, err
	}
	config.CoverHostVenv(&p)
	l.trace("plan made")
	if !utf8.ValidString(p.Project + p.Subdir) {
		return order.Order{}, fail.New("the path of "+p.Project+" is not valid UTF-8", "rename the folder")
	}
	o, err := l.newOrder(ctx, order.Foreground, p)
	if err != nil {
		return o, err
	}
	cli.TellAll(unread.Take(l.Dirs))
	if o.Tools.Root {
		cli.Tell("warning: running as root, so an escape from gVisor would be root too; an ordinary user is safer")
	}
	for _, warning := range p.Warnings {
		cli.Tell("warning: " + warning)
	}
	if err := l.resolveImage(ctx, &o); err != nil {
		return o, err
	}
	if flags.NoSetup { // only now, since an image can bring commands of its own
		o.Plan.Setup = nil
	}
	o.Services, err = l.resolveServices(ctx, o)
	return o, err
}

// Launch runs p, after its set-up if that is due.
func (l *Launcher) Launch(ctx context.Context, p plan.Plan, flags Options) error {
	detachKey, err := client.ParseDetachKey(os.Getenv("LAZARET_DETACH_KEY"))
	if err != nil {
		return err
	}
	o, err := l.resolve(ctx, p, flags)
	if err != nil {
		return err
	}
	size := client.Standard().Size()
	if flags.Detach {
		o.Task, size = order.Background, cmp.Or(size, client.DefaultSize())
	}
	o.Name, o.Command = flags.Name, NewCommand(o.Plan.Command, size)
	o.Plan.Command, o.Look = nil, flags.IsLook
	return setup.Launch(ctx, o, cli.Tell, func(o order.Order) error { return l.Attend(ctx, o, detachKey) })
}

// Attend has a keeper carry out the order, and relays the terminal.
func (l *Launcher) Attend(ctx context.Context, o order.Order, detachKey *client.DetachKey) error {
	process, err := l.startKeeper(o)
	if err != nil {
		return err
	}
	s := &client.Session{Keeper: process.Client, Owner: true, DetachKey: detachKey}
	takeBack := lendProcess(s)
	status, err := s.Run()
	l.trace("launcher done")
	if errors.Is(err, clientkeeper.ErrKeeperLost) {
		defer takeBack() // a terminal that is closed now must not stop the clearing up
		return errors.Join(fmt.Errorf("%w%s", err, process.LastWords()), l.ClearUp(ctx, order.Reap))
	}
	takeBack()
	switch {
	case errors.As(err, new(clientkeeper.SetupDue)):
	case err != nil && s.Name() == "":
		return l.explain(err)
	case err == nil && o.Task == order.Background && s.Name() != "":
		_, err = fmt.Println(s.Name())
	}
	return cli.AsExit(status, err)
}

// resolveOpen returns the order for p without a command, for order.Order.Running.
func (l *Launcher) resolveOpen(ctx context.Context, p plan.Plan, flags Options) (order.Order, error) {
	p.Command = []string{plan.TaskToken} // the image may put a wrapper in front of it
	o, err := l.resolve(ctx, p, flags)
	if err == nil {
		o.Command, o.Plan.Command = NewCommand(o.Plan.Command[:len(o.Plan.Command)-1], nil), nil
	}
	return o, err
}

func (l *Launcher) trace(step string) {
	if l.Clock.On() {
		cli.Tell(l.Clock.Line(step))
	}
}
