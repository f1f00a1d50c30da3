package console

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/keeperinit"
	"lazaret/internal/proto/wire"
	"lazaret/lazaret-launch/internal/proto/screenfilter"
)

// A Session is one command in the sandbox.
type Session struct {
	id     uint32
	init   *Init
	screen *screen       // nil with pipes
	ended  chan struct{} // closed by Init, after it has set status
	status int
}

// StartMain starts the sandbox's own command, and returns the client's ends of its streams.
func (in *Init) StartMain(command clientkeeper.Command) (*Session, []*os.File, error) {
	return in.start(keeperinit.MainSession, command)
}

// Start is StartMain for any further command.
func (in *Init) Start(command clientkeeper.Command) (*Session, []*os.File, error) {
	return in.start(0, command)
}

func (in *Init) start(id uint32, command clientkeeper.Command) (*Session, []*os.File, error) {
	s := &Session{id: id, init: in, ended: make(chan struct{})}
	var inner, outer []*os.File
	var err error
	if command.Terminal == nil {
		inner, outer, err = makePipes()
	} else {
		inner, outer, err = s.makeScreen(*command.Terminal, command.IsAgent)
	}
	defer wire.CloseAll(inner...)
	if err == nil {
		err = in.order(s, command, inner)
	}
	if err != nil {
		wire.CloseAll(outer...)
		s.release()
		return nil, nil, err
	}
	return s, outer, nil
}

// makePipes joins client and command directly: gVisor takes in descriptors sent over a host socket.
func makePipes() (inner, outer []*os.File, err error) {
	for stream := range 3 {
		var ends [2]int
		if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
			return inner, outer, err
		}
		if stream < 2 {
			_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETPIPE_SZ, pipeSize) // only for speed
		}
		_ = unix.Fchmod(ends[0], 0o666) // so that any user inside can open /dev/stdout
		if stream > 0 {
			ends[0], ends[1] = ends[1], ends[0]
		}
		inner = append(inner, os.NewFile(uintptr(ends[0]), "pipe"))
		outer = append(outer, os.NewFile(uintptr(ends[1]), "pipe"))
	}
	return inner, outer, nil
}

func (s *Session) makeScreen(size clientkeeper.Size, isAgent bool) (inner, outer []*os.File, err error) {
	var guestEnd *os.File
	mode, failed := screenfilter.Interactive, func(error) { s.Signal(unix.SIGHUP) }
	if s.id == keeperinit.MainSession {
		mode, failed = screenfilter.Remembered, s.init.lost
	}
	if isAgent {
		mode = screenfilter.Agent
	}
	if s.screen, guestEnd, err = newScreen(size, mode, failed); err != nil {
		return nil, nil, err
	}
	clientEnd, err := s.screen.attach()
	return []*os.File{guestEnd}, []*os.File{clientEnd}, err
}

// Ended is closed when the command has ended, or init is lost.
func (s *Session) Ended() <-chan struct{} { return s.ended }

// Status is the command's exit status, once Ended is closed.
func (s *Session) Status() int { return s.status }

// Signal signals the command's first process group, if it still runs.
func (s *Session) Signal(signal unix.Signal) {
	select {
	case <-s.ended:
	default:
		_ = s.init.send(keeperinit.Order{Session: s.id, Signal: int(signal)})
	}
}

// Stop ends the command, starting with first, and says whether init reported its end.
func (s *Session) Stop(first unix.Signal) bool {
	second := first
	if s.screen != nil { // an interactive shell ignores all but SIGHUP
		second = unix.SIGHUP
	}
	for _, step := range []struct {
		signal unix.Signal
		wait   time.Duration
	}{{first, firstGrace}, {second, lastGrace}, {unix.SIGKILL, killWait}} {
		s.Signal(step.signal)
		select {
		case <-s.ended:
			return !s.init.IsLost()
		case <-time.After(step.wait):
		}
	}
	return false
}

// obey carries out what a client that is joined to the session asks.
func (s *Session) obey(request clientkeeper.Request) {
	switch {
	case request.Resize != nil:
		s.resize(*request.Resize)
	case request.Signal != 0:
		s.Signal(unix.Signal(request.Signal))
	}
}

func (s *Session) resize(size clientkeeper.Size) {
	if s.screen != nil && s.screen.setSize(size) {
		s.sendSize(size)
	}
}

func (s *Session) sendSize(size clientkeeper.Size) {
	_ = s.init.send(keeperinit.Order{Session: s.id, Resize: &size})
}

// Redraw makes a full-screen program paint again. Most do so only when the size really changes.
func (s *Session) Redraw() {
	if s.screen == nil {
		return
	}
	narrower := s.screen.currentSize()
	narrower.Columns = max(2, narrower.Columns) - 1
	s.sendSize(narrower)
	time.AfterFunc(resizeNoticed, func() { s.sendSize(s.screen.currentSize()) })
}

// detach ends the client's stream. The command goes on.
func (s *Session) detach() {
	if s.screen != nil {
		s.screen.detach()
	}
}

// flush returns when the terminal output that the command has sent is with the client.
func (s *Session) flush() {
	if s.screen != nil {
		s.screen.flush()
	}
}

// release ends the session's filter, once nobody will look at its terminal again.
func (s *Session) release() {
	if s.screen != nil {
		s.screen.filter.Close()
	}
}
