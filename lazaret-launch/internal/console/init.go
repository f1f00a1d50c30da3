package console

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/keeperinit"
	"lazaret/internal/proto/wire"
	"lazaret/internal/version"
)

// Init is the keeper's end of the channel to init.
type Init struct {
	PortsChanged chan struct{} // see Listening

	conn *wire.Conn[keeperinit.Report, keeperinit.Order]
	lost func(error)

	mu        sync.Mutex
	sessions  map[uint32]*Session // nil once the channel is lost
	last      uint32
	listening []uint16

	probing  sync.Mutex
	isProbed bool // a probe has had no answer yet
	signs    chan keeperinit.Signs
}

// Greet reads init's first message. lost is called if the channel ever ends or carries nonsense, or if the
// filter of the main command's terminal dies.
func Greet(socket *net.UnixConn, lost func(error)) (*Init, error) {
	in := &Init{
		conn:     wire.New[keeperinit.Report, keeperinit.Order](socket, keeperinit.MaxReport),
		lost:     lost,
		sessions: map[uint32]*Session{},
		last:     keeperinit.MainSession,
		signs:    make(chan keeperinit.Signs, 1),

		PortsChanged: make(chan struct{}, 1),
	}
	_ = socket.SetReadDeadline(time.Now().Add(greetTimeout))
	hello, err := in.conn.Recv()
	if err != nil {
		return nil, fmt.Errorf("the sandbox's init did not answer: %w", err)
	}
	_ = socket.SetReadDeadline(time.Time{})
	if err := version.Match("lazaret-escalate", hello.Version); err != nil {
		return nil, err
	}
	go func() {
		lost(in.listen())
		in.endAll()
	}()
	return in, nil
}

func (in *Init) listen() error {
	for {
		report, err := in.conn.Recv()
		if errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) {
			return fail.New("the sandbox died: gVisor, or the first process inside, was killed",
				"launch again, and stored work goes on")
		} else if err != nil {
			return fmt.Errorf("lost contact with the sandbox's init: %w", err)
		}
		if report.Listening != nil {
			in.setListening(report.Listening.Ports)
			continue
		}
		if report.Signs != nil {
			select {
			case in.signs <- *report.Signs:
			default: // nobody asked
			}
			continue
		}
		in.mu.Lock()
		ended := in.sessions[report.Session]
		delete(in.sessions, report.Session)
		in.mu.Unlock()
		if ended == nil {
			return errors.New("the sandbox's init reported a command that it was not running")
		}
		ended.status = int(report.Status)
		close(ended.ended)
	}
}

func (in *Init) endAll() {
	_ = in.conn.Close()
	in.setListening(nil)
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, s := range in.sessions {
		s.status = 128 + int(unix.SIGKILL)
		close(s.ended)
	}
	in.sessions = nil
}

// IsLost says whether the channel has ended, so that the sessions ended without init saying so.
func (in *Init) IsLost() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.sessions == nil
}

// order numbers the session if need be, and has init start it on files.
func (in *Init) order(s *Session, command clientkeeper.Command, files []*os.File) error {
	in.mu.Lock()
	if in.sessions == nil {
		in.mu.Unlock()
		return errors.New("the sandbox has ended")
	}
	if s.id == 0 {
		in.last++
		s.id = in.last
	}
	in.sessions[s.id] = s
	in.mu.Unlock()
	return in.send(keeperinit.Order{Session: s.id, Start: &command}, files...)
}

// send gives the channel up on any failure, since half a frame may have gone out.
func (in *Init) send(order keeperinit.Order, files ...*os.File) error {
	_ = in.conn.SetWriteDeadline(time.Now().Add(sendTimeout))
	err := in.conn.Send(order, files...)
	if err != nil {
		_ = in.conn.Close()
	}
	return err
}
