package console

import (
	"io"
	"net"
	"os"
	"sync"
	"time"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/lazaret-launch/internal/filter"
	"lazaret/lazaret-launch/internal/proto/screenfilter"
)

// A screen reads a session's terminal whether or not anyone is watching, so a detached command never blocks.
type screen struct {
	guest   *net.UnixConn
	filter  *filter.Filter
	failed  func(error)   // called if the filter dies
	done    chan struct{} // closed by pump
	changed chan struct{} // wakes WatchActivity

	writing sync.Mutex // keeps a redraw ahead of the output that follows it
	typing  sync.Mutex // keeps one typed line out of another

	mu     sync.Mutex
	client *net.UnixConn // nil when detached
	size   clientkeeper.Size
	signs  signs
}

// newScreen also returns init's end of the stream.
func newScreen(size clientkeeper.Size, mode screenfilter.Mode, failed func(error)) (*screen, *os.File, error) {
	started, err := filter.Start(mode)
	if err != nil {
		return nil, nil, err
	}
	socket, theirs, err := wire.SocketPair()
	if err != nil {
		started.Close()
		return nil, nil, err
	}
	s := &screen{
		guest: socket, done: make(chan struct{}), changed: make(chan struct{}, 1),
		size: size, filter: started, failed: failed, signs: signs{lastOutput: time.Now()},
	}
	go s.pump()
	return s, theirs, nil
}

func (s *screen) pump() {
	defer close(s.done)
	defer func() { _ = s.guest.Close() }()
	buffer := make([]byte, 32<<10)
	for {
		n, err := s.guest.Read(buffer)
		if err != nil {
			return
		}
		s.writing.Lock()
		if output, client := s.take(buffer[:n]); client != nil {
			_, _ = client.Write(output) // a client that has gone is detached by its viewer
		}
		s.writing.Unlock()
		if err := s.filter.Err(); err != nil {
			s.failed(err)
			return
		}
	}
}

// take returns what is safe to show of untrusted, and to whom.
func (s *screen) take(untrusted []byte) ([]byte, *net.UnixConn) {
	defer wake(s.changed)
	output := s.filter.Take(untrusted)
	state := s.filter.State()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(output) > 0 || state.Alerts > s.signs.alerts { // an agent's heartbeat comes to no text
		s.signs.saw(time.Now(), state.Alerts, state.Height)
	}
	return output, s.client
}

func (s *screen) currentSigns() signs {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.signs
}

// attach replaces the client, and returns the new one's end of the stream.
func (s *screen) attach() (*os.File, error) {
	client, theirs, err := wire.SocketPair()
	if err != nil {
		return nil, err
	}
	s.detach() // frees pump, should the old client have stopped reading
	s.writing.Lock()
	s.mu.Lock()
	s.client = client
	s.mu.Unlock()
	go func() {
		_, _ = client.Write(s.filter.Redraw())
		s.writing.Unlock()
		_, _ = io.Copy(keyboard{s}, struct{ io.Reader }{client})
	}()
	return theirs, nil
}

func (s *screen) detach() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client != nil {
		_ = s.client.Close()
		s.client = nil
	}
}

// flush passes on what the sandbox has sent so far, takes no more, and ends the client's stream.
func (s *screen) flush() {
	_ = s.guest.CloseRead()
	select {
	case <-s.done:
	case <-time.After(sendTimeout):
	}
	s.detach()
}

// setSize says whether the size has changed.
func (s *screen) setSize(size clientkeeper.Size) bool {
	s.filter.Resize(int(size.Rows), int(size.Columns))
	s.mu.Lock()
	defer s.mu.Unlock()
	changed := s.size != size
	s.size = size
	return changed
}

func (s *screen) currentSize() clientkeeper.Size {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size
}
