package console

import (
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/lazaret-launch/internal/terminal"
)

// A viewer is a client that is joined to a session.
type viewer struct {
	conn  *clientkeeper.Server
	owner bool // the launcher itself: if it goes without detaching, the sandbox ends

	// Only the goroutine that reads conn uses these.
	tty   *os.File
	modes []byte
}

// send ignores failure: the goroutine that reads conn deals with a client that has gone.
func (v *viewer) send(reply clientkeeper.Reply, files ...*os.File) bool {
	_ = v.conn.SetWriteDeadline(time.Now().Add(sendTimeout))
	return v.conn.Send(reply, files...) == nil
}

// next returns the client's next request, other than the one that lends its terminal.
func (v *viewer) next() (clientkeeper.Request, error) {
	for {
		request, files, err := v.conn.RecvFiles()
		if request.Modes == nil || len(files) != 1 {
			wire.CloseAll(files...)
			return request, err
		}
		wire.CloseAll(v.tty)
		v.tty, v.modes = files[0], request.Modes
	}
}

// leave lets go of the client. One that went without a word was killed, with its terminal still raw.
func (v *viewer) leave(s *Session, killed bool) {
	if killed && v.tty != nil && s != nil && s.screen != nil {
		terminal.Rescue(v.tty, v.modes, s.screen.filter.Undo())
	}
	wire.CloseAll(v.tty)
	_ = v.conn.Close()
}

// Serve joins the client on conn to a further command until either ends. It hangs up on the command if the client goes.
func (s *Session) Serve(conn *clientkeeper.Server, sandbox string, streams []*os.File) {
	v := &viewer{conn: conn}
	v.send(clientkeeper.Reply{Started: sandbox}, streams...)
	wire.CloseAll(streams...)
	var answered atomic.Bool
	left := make(chan struct{})
	go func() {
		defer close(left)
		for request, err := v.next(); err == nil; request, err = v.next() {
			s.obey(request)
		}
		s.Signal(unix.SIGHUP)
		s.detach()
		v.leave(s, !answered.Load())
		s.release()
	}()
	select {
	case <-s.ended:
		s.flush()
		answered.Store(true)
		v.send(ExitReply(s.status, nil, nil))
	case <-left:
	}
}

// ExitReply is a keeper's last message to a client.
func ExitReply(status int, notes []string, err error) clientkeeper.Reply {
	reply := clientkeeper.Failure(err)
	reply.Exit, reply.Notes = &status, notes
	return reply
}
