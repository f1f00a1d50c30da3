// Command lazaret-approve asks the user about what their sandboxes want, and runs the host commands that are allowed.
//
// It trusts the user's terminal, the keepers, and the manifests in the run directory. It listens on nothing: it dials
// each keeper and is handed one channel to that sandbox's broker and one to its router, and it treats both as hostile.
// It holds the user's own environment, with whatever credentials are in it, and the values of secrets, to mask them.
//
// Its loss would cost the user's account, so it parses only small, strict frames, a command line, a URL and a name.
package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
	"golang.org/x/time/rate"

	"lazaret/internal/fail"
	"lazaret/internal/secretenv"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/event"
	"lazaret/internal/version"
	"lazaret/lazaret-approve/internal/prompt"
)

const (
	program = "lazaret-approve"
	usage   = `Decide what your sandboxes may do on the host.

Usage: lazaret-approve [--help | --version]

Run it in a terminal of its own, before or after you launch a sandbox. One serves
all of your sandboxes. Host commands get its environment. Without it, none runs.

For a host command or a page to open:
  a  approve
  d  deny
  e  edit the command; Enter runs it, Esc goes back
  q  abort: deny, and suspend the sandbox until lazaret-launch resume

For a connection:
  a  allow once               r  remember for this profile
  s  allow for this sandbox   d  deny

At any time:
  Tab  the next prompt, without answering this one
  t    the table of sandboxes
  w    the whole queue
  l    what was refused; Enter offers to allow a name

Space and the arrow keys scroll. Ctrl-C denies what is waiting, ends what is
running, and quits. lazaret-launch log shows every request and decision.
`
)

// approver is what all sandboxes share.
type approver struct {
	dirs     dirs.Dirs
	desk     *prompt.Desk
	board    *board
	requests atomic.Uint64 // numbers the lines of the history
	mask     mask
	busy     sync.WaitGroup // all that must finish before the approver quits

	mu        sync.Mutex
	sandboxes map[string]bool // all that it has met, by id; true while one is attached
}

// newApprover notifies the user of nothing once ctx has ended.
func newApprover(ctx context.Context, d dirs.Dirs) *approver {
	a := &approver{dirs: d, desk: prompt.NewDesk(), sandboxes: map[string]bool{}}
	n := &notifier{approver: a, limits: map[string]*rate.Limiter{}}
	a.board = newBoard(d, a.desk.SetSandboxes, func(what notice) { n.send(ctx, what) })
	return a
}

func main() {
	if len(os.Args) > 1 {
		switch os.Args[1] {
		case "--help", "-h":
			fmt.Print(usage)
		case "--version":
			fmt.Println(program, version.Long())
		default:
			err := fail.New("unknown argument "+os.Args[1], "run lazaret-approve with no arguments, or see --help")
			fail.Print(os.Stderr, program, err)
			os.Exit(fail.ExitUsage)
		}
		return
	}
	if err := run(); err != nil {
		fail.Print(os.Stderr, program, err)
		os.Exit(fail.ExitLazaret)
	}
}

func run() error {
	if !term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stdout.Fd())) {
		return fail.New("there is no terminal to ask on",
			"run lazaret-approve in a terminal of its own, with no redirection")
	}
	if err := secretenv.Conceal(); err != nil {
		return err
	}
	d, err := dirs.Find()
	if err != nil {
		return err
	}
	debug.SetMemoryLimit(softMemory)
	_ = unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC) // what the shell leaked is not for host commands

	signalled, ignore := signal.NotifyContext(context.Background(), unix.SIGINT, unix.SIGTERM, unix.SIGHUP)
	defer ignore()
	watch, err := newWatch(d.Run)
	if err != nil {
		return err
	}
	ctx, quit := context.WithCancelCause(context.Background())
	defer quit(errQuit)
	a := newApprover(ctx, d)
	a.keepListsCurrent(ctx)
	screen, stop := context.WithCancel(signalled)
	defer stop()
	lost := make(chan error, 1)
	a.busy.Go(func() {
		lost <- watch.run(func() { a.scan(ctx) })
		stop()
	})

	err = a.desk.Run(screen)
	quit(errQuit)
	watch.close()
	a.drain()
	if err == nil {
		err = <-lost
	}
	return err
}

func (a *approver) keepListsCurrent(ctx context.Context) {
	refused := &refusals{dirs: a.dirs, show: a.desk.SetRefusals, opened: time.Now()}
	a.busy.Go(func() { a.board.run(ctx) })
	a.busy.Go(func() { a.serveChosen(ctx, refused) })
	a.busy.Go(func() {
		if err := refused.follow(ctx); err != nil {
			a.desk.Log(prompt.Entry{Action: event.Failed, Subject: "the list of refusals", Outcome: err.Error()})
		}
	})
}

// drain gives every open request time to get its answer and its record.
func (a *approver) drain() {
	done := make(chan struct{})
	go func() {
		a.busy.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(quitTime):
	}
}
