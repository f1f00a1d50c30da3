package sandboxinit

import (
	"errors"
	"io"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/wire"
)

const (
	// quiet is how long a terminal is silent before init looks for a program that has stopped itself.
	quiet = 400 * time.Millisecond
	// maxDrain exceeds what a pty holds, and ends the drain when a background process keeps writing.
	maxDrain = 1 << 20
)

// A pty comes from gVisor's own devpts: one from the host is no terminal inside (runsc 20260224).
type pty struct {
	name    string
	master  *os.File // non-blocking: a blocking read would hold up writes (runsc 20260224)
	stream  *os.File // to the keeper
	idle    *time.Timer
	drained chan struct{} // closed by the output goroutine
}

func openPTY(size clientkeeper.Size, stream *os.File) (*pty, *os.File, error) {
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	p := &pty{master: os.NewFile(uintptr(fd), "ptmx"), stream: stream, drained: make(chan struct{})}
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	p.name = "/dev/pts/" + strconv.Itoa(int(number))
	if err = errors.Join(err, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0), p.setSize(size)); err != nil {
		return nil, nil, errors.Join(err, p.master.Close())
	}
	replica, err := unix.Open(p.name, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil, errors.Join(err, p.master.Close())
	}
	// For a command that has changed its user, and opens /dev/stderr.
	_ = unix.Fchmod(replica, 0o666)
	if modes, err := unix.IoctlGetTermios(replica, unix.TCGETS); err == nil {
		modes.Iflag |= unix.IUTF8
		_ = unix.IoctlSetTermios(replica, unix.TCSETS, modes)
	}
	return p, os.NewFile(uintptr(replica), p.name), nil
}

func (p *pty) withMaster(use func(fd int) error) error {
	raw, err := p.master.SyscallConn()
	if err != nil {
		return err
	}
	var result error
	err = raw.Control(func(fd uintptr) { result = use(int(fd)) })
	return errors.Join(err, result)
}

func (p *pty) setSize(size clientkeeper.Size) error {
	return p.withMaster(func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
	})
}

// resize signals the whole session: runsc 20260224 sends no SIGWINCH, and tells no outsider the foreground group.
func (p *pty) resize(size clientkeeper.Size, leader int) {
	if p.setSize(size) == nil {
		signalSession(leader, unix.SIGWINCH)
	}
}

// relay copies both ways until close.
func (p *pty) relay(leader int) {
	p.idle = time.AfterFunc(quiet, func() { continueStopped(leader) })
	replica, err := unix.Open(p.name, unix.O_RDONLY|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err == nil {
		go func() {
			_ = p.copy(&discipline{pty: p, replica: replica}, p.stream, nil)
			_ = unix.Close(replica)
		}()
	}
	go func() {
		defer close(p.drained)
		if err := p.copy(p.stream, p.master, showSignalKeys); errors.Is(err, os.ErrDeadlineExceeded) {
			p.drain()
		}
	}()
}

func (p *pty) copy(to io.Writer, from io.Reader, change func([]byte) []byte) error {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return err
		}
		p.idle.Reset(quiet)
		data := buffer[:n]
		if change != nil {
			data = change(data)
		}
		if _, err := to.Write(data); err != nil {
			return err
		}
	}
}

// drain sends what the pty still holds. A master never reads end-of-file under runsc 20260224.
func (p *pty) drain() {
	buffer := make([]byte, 32<<10)
	_ = p.withMaster(func(fd int) error {
		for total := 0; total < maxDrain; {
			n, err := unix.Read(fd, buffer)
			if n <= 0 {
				return err
			}
			if _, err := p.stream.Write(showSignalKeys(buffer[:n])); err != nil {
				return err
			}
			total += n
		}
		return nil
	})
}

// close flushes the output and hangs up on what is left of the session.
func (p *pty) close(leader int) {
	_ = p.master.SetReadDeadline(time.Now())
	<-p.drained
	p.idle.Stop()
	wire.CloseAll(p.master, p.stream)
	if leader > 0 {
		_ = unix.Kill(-leader, unix.SIGHUP)
	}
}
