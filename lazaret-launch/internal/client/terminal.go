package client

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"sync"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"lazaret/lazaret-launch/internal/filter"
	"lazaret/lazaret-launch/internal/proto/screenfilter"
)

// rawTerminal relays the user's terminal, in raw mode.
type rawTerminal struct {
	in     int // the descriptor
	out    *sink
	stream *net.UnixConn
	saved  *term.State
	shown  chan struct{} // closed by show
	detach func()

	mu     sync.Mutex     // orders writes to the terminal
	screen *filter.Filter // a second one, which knows this terminal's modes even if the keeper dies
}

func startTerminal(
	user Stdio, stream *net.UnixConn, p *patience, key *DetachKey, detach func(),
) (streams, error) {
	t := &rawTerminal{in: descriptor(user.In), out: newSink(user.Out, p), stream: stream, shown: make(chan struct{})}
	t.detach = detach
	var err error
	if t.screen, err = filter.Start(screenfilter.Interactive); err != nil {
		return nil, err
	}
	if t.saved, err = term.MakeRaw(t.in); err != nil {
		t.screen.Close()
		return nil, fmt.Errorf("cannot use the terminal: %w", err)
	}
	go t.show()
	go t.readKeys(retrying{user.In}, key)
	return t, nil
}

func (t *rawTerminal) show() {
	defer close(t.shown)
	buffer := make([]byte, 32<<10)
	for {
		n, err := t.stream.Read(buffer)
		if err != nil {
			return
		}
		t.mu.Lock()
		t.out.write(t.screen.Take(buffer[:n])) // a closed terminal comes as SIGHUP
		t.mu.Unlock()
		if t.screen.Err() != nil { // nobody can use a terminal that shows nothing
			t.detach()
			return
		}
	}
}

// readKeys never waits for the sandbox, so that the detach key works when nothing inside is reading.
func (t *rawTerminal) readKeys(keyboard io.Reader, key *DetachKey) {
	const maxQueued = 4096 // reads of up to 4 KiB
	queue := make(chan string, maxQueued)
	defer close(queue)
	go func() {
		for keys := range queue {
			_, _ = t.stream.Write([]byte(keys))
		}
	}()
	buffer := make([]byte, 4<<10)
	for {
		n, err := keyboard.Read(buffer)
		if err != nil {
			return
		}
		if at := key.Index(buffer[:n]); at >= 0 {
			if at > 0 {
				_, _ = t.stream.Write(buffer[:at])
			}
			t.detach()
			return
		}
		queue <- string(buffer[:n])
	}
}

func (t *rawTerminal) say(line string, plain func(string)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.out.write([]byte("\r\n\x1b[m\x1b[K"))
	raw, err := term.GetState(t.in)
	if err == nil && term.Restore(t.in, t.saved) == nil {
		defer func() { _ = term.Restore(t.in, raw) }()
	}
	plain(line)
}

func (t *rawTerminal) close() error {
	_ = t.stream.CloseRead() // what the keeper has sent stays readable
	<-t.shown
	defer t.screen.Close()
	t.out.write(t.screen.Undo())
	// Input that was meant for the sandbox, such as the answer to a query, must not reach the user's shell.
	_ = unix.IoctlSetInt(t.in, unix.TCFLSH, unix.TCIFLUSH)
	_ = term.Restore(t.in, t.saved)
	return cmp.Or(t.out.err, t.screen.Err())
}
