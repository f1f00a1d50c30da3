package taskrun

import (
	"sync"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/lazaret-launch/internal/proto/launchtask"
)

// launcher is the user's command, which waits until the task has started or has been queued.
type launcher struct {
	conn *wire.Conn[launchtask.Job, clientkeeper.Reply]

	mu    sync.Mutex
	gone  bool     // it has had its last reply
	notes []string // the latest of those that came after that
}

// watch calls interrupted if the launcher gives up before its last reply.
func (l *launcher) watch(interrupted func()) {
	_, _ = l.conn.Recv()
	if l.isWaiting() {
		interrupted()
	}
}

func (l *launcher) isWaiting() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.gone
}

func (l *launcher) note(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.gone {
		l.notes = append(l.notes[max(0, len(l.notes)-maxUnheard):], line)
	} else {
		_ = l.conn.Send(clientkeeper.Reply{Notes: []string{line}}) // watch notices that it has gone
	}
}

// unheard returns the lines that have come too late for the launcher, since the last call.
func (l *launcher) unheard() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	notes := l.notes
	l.notes = nil
	return notes
}

func (l *launcher) letGo(name string, notes ...string) {
	l.finish(clientkeeper.Reply{Started: name, Notes: notes, Exit: new(0)})
}

func (l *launcher) refuse(err error) {
	reply := clientkeeper.Failure(err)
	reply.Exit = new(fail.ExitLazaret)
	l.finish(reply)
}

// finish does nothing the second time.
func (l *launcher) finish(last clientkeeper.Reply) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.gone {
		l.gone = true
		_ = l.conn.Send(last) // the task goes on without it
	}
}
