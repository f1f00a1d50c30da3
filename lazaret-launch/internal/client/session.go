// Package client is the thin client that joins the user's terminal, or pipes, to a command in a sandbox.
package client

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/lazaret-launch/internal/terminal"
)

// Relayed lists the signals that a Session has a use for. With SIGPIPE among them, a write to a closed pipe fails
// instead of ending the process.
var Relayed = []os.Signal{
	unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGWINCH, unix.SIGPIPE,
}

// Stdio is the user's side of a session.
type Stdio struct{ In, Out, Err *os.File }

// Standard is this process's own Stdio.
func Standard() Stdio { return Stdio{os.Stdin, os.Stdout, os.Stderr} }

// Session is one command as its user sees it.
type Session struct {
	Keeper *clientkeeper.Client
	Stdio  Stdio
	// Signals delivers those of Relayed. Catching them is the caller's business, since it affects the whole process.
	Signals <-chan os.Signal
	// Owner says that the sandbox ends with this client.
	Owner bool
	// Attached says that the sandbox runs on when this client goes.
	Attached bool
	// DetachKey is nil where there is nothing to come back to.
	DetachKey *DetachKey
	Say       func(line string)

	patience *patience

	mu         sync.Mutex
	name       string
	ended      bool           // the command has; its last output may still be on its way
	interrupts int            // SIGINTs so far
	lastEnder  syscall.Signal // the latest signal that asks a program to end
	lastAt     time.Time
}

// streams carries a started command's input and output.
type streams interface {
	// close returns once the command's output so far has been written and the terminal is as it was.
	// Its error says what could not be written or read.
	close() error
	say(line string, plain func(string))
}

// Size returns the size of the user's terminal, or nil unless both input and output are one.
func (s Stdio) Size() *clientkeeper.Size {
	if !isTerminal(s.In) || !isTerminal(s.Out) {
		return nil
	}
	columns, rows, err := term.GetSize(descriptor(s.Out))
	if err != nil || columns == 0 || rows == 0 {
		return DefaultSize()
	}
	return &clientkeeper.Size{Rows: uint16(rows), Columns: uint16(columns)}
}

// DefaultSize is for a terminal that nobody is looking at yet.
func DefaultSize() *clientkeeper.Size { return &clientkeeper.Size{Rows: 24, Columns: 80} }

// Event is one message from the keeper.
type Event struct {
	Reply clientkeeper.Reply
	Files []*os.File
	Err   error
}

type result struct {
	status int
	err    error
}

// Run follows the keeper's replies, after any that the caller has already read, and returns the exit status.
// Its own goroutine writes nothing, so signals work while the user's reader has stalled.
func (s *Session) Run(first ...Event) (int, error) {
	s.patience = newPatience()
	done := make(chan result, 1)
	go func() {
		status, err := s.follow(first)
		done <- result{status, err}
	}()
	for {
		select {
		case r := <-done:
			if s.patience.gaveUp() {
				return 128 + int(s.lastEnder), nil
			}
			return r.status, r.err
		case received := <-s.Signals:
			if number, ok := received.(syscall.Signal); ok && s.signal(number) {
				return 128 + int(number), nil
			}
		}
	}
}

// Name is the sandbox's name, once its command has started.
func (s *Session) Name() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.name
}

func (s *Session) follow(queued []Event) (int, error) {
	var joined streams // nil until the command has started
	for {
		var event Event
		if len(queued) > 0 {
			event, queued = queued[0], queued[1:]
		} else {
			event.Reply, event.Files, event.Err = s.Keeper.RecvFiles()
		}
		if name := event.Reply.Started; name != "" {
			var err error
			if joined, err = s.start(name, event.Files); err != nil {
				return fail.ExitLazaret, err
			}
		}
		if event.Err != nil || event.Reply.Exit != nil {
			return s.finish(joined, event)
		}
		s.tell(joined, event.Reply.Notes)
	}
}

func (s *Session) tell(joined streams, lines []string) {
	plain := func(line string) { s.patience.do(func() { s.Say(line) }) }
	for _, line := range lines {
		if joined == nil {
			plain(line)
		} else {
			joined.say(line, plain)
		}
	}
}

func (s *Session) finish(joined streams, last Event) (int, error) {
	s.mu.Lock()
	s.ended = true
	if time.Since(s.lastAt) < endedBySignal {
		s.patience.lose()
	}
	s.mu.Unlock()
	var lost error
	if joined != nil {
		lost = joined.close()
	}
	if last.Err != nil {
		return fail.ExitLazaret, clientkeeper.ErrKeeperLost
	}
	s.tell(nil, last.Reply.Notes)
	status := *last.Reply.Exit
	if errors.Is(lost, errReaderGone) { // as for any program in front of head, that needs no message
		lost = nil
		if status == 0 {
			status = 128 + int(unix.SIGPIPE)
		}
	}
	return status, errors.Join(last.Reply.Err(), lost)
}

func (s *Session) start(name string, files []*os.File) (streams, error) {
	s.mu.Lock()
	s.name = name
	s.mu.Unlock()
	switch len(files) {
	case 1:
		return s.startTerminal(files[0])
	case 3:
		return startPipes(s.Stdio, files, s.patience, s.Say)
	}
	return nil, nil
}

func (s *Session) startTerminal(file *os.File) (streams, error) {
	stream, err := wire.Socket(file)
	if err != nil {
		return nil, err
	}
	// With these the keeper can put the terminal right if this process is killed.
	if saved, err := unix.IoctlGetTermios(descriptor(s.Stdio.In), unix.TCGETS); err == nil {
		_ = s.Keeper.Send(clientkeeper.Request{Modes: terminal.EncodeModes(saved)}, s.Stdio.Out)
	}
	detach := func() { s.send(clientkeeper.Request{Detach: true}) }
	joined, err := startTerminal(s.Stdio, stream, s.patience, s.DetachKey, detach)
	s.signal(unix.SIGWINCH) // the window may have changed during the launch
	return joined, err
}

// send ignores failure: a lost keeper shows in follow.
func (s *Session) send(request clientkeeper.Request) { _ = s.Keeper.Send(request) }

// signal passes a signal on, and says whether this client should end at once instead.
func (s *Session) signal(number syscall.Signal) (leave bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	request := clientkeeper.Request{Signal: int(number)}
	switch {
	case number == unix.SIGPIPE: // the writer gets EPIPE, and closes the command's pipe in turn
		return false
	case number == unix.SIGWINCH:
		if size := s.Stdio.Size(); size != nil && s.name != "" {
			s.send(clientkeeper.Request{Resize: size})
		}
		return false
	case s.name == "": // hanging up is what cancels a launch
		return true
	case number == unix.SIGUSR1 || number == unix.SIGUSR2:
		s.send(request)
		return false
	}
	s.lastEnder, s.lastAt = number, time.Now()
	if number == unix.SIGINT {
		s.interrupts++
	}
	final := number == unix.SIGTERM || number == unix.SIGHUP || number == unix.SIGINT && s.interrupts > 1
	request.Stop = final && s.Owner
	if final && s.Attached {
		request = clientkeeper.Request{Detach: true}
	}
	if s.ended || final {
		s.patience.lose()
	}
	s.send(request)
	return false
}
