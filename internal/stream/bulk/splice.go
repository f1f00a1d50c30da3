// Package bulk holds the router's faster ways to relay a stream.
package bulk

import (
	"errors"
	"io"
	"syscall"

	"golang.org/x/sys/unix"

	"lazaret/internal/stream"
)

const (
	pipeSize  = 1 << 20
	idlePipes = 8
)

// Splice is stream.Copy, but between sockets the bytes stay in the kernel.
// Its pipes count against the user's quota, past which the kernel shrinks all of that user's new pipes.
// So it is for the router, which has a user of its own.
func Splice(dst io.Writer, src io.Reader, limit int64) (readErr, writeErr error) {
	from, to := stream.RawConn(src), stream.RawConn(dst)
	if from == nil || to == nil {
		return stream.Copy(dst, src, limit)
	}
	for limit > 0 {
		p, err := fillPipe(from, int(min(limit, pipeSize)))
		if p == nil {
			return err, nil
		}
		limit -= int64(p.held)
		err = p.drain(to)
		p.release()
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

type pipe struct {
	ends [2]int
	held int
}

var sparePipes = make(chan *pipe, idlePipes)

func takePipe() (*pipe, error) {
	select {
	case p := <-sparePipes:
		return p, nil
	default:
	}
	p := new(pipe)
	if err := unix.Pipe2(p.ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, err
	}
	_, _ = unix.FcntlInt(uintptr(p.ends[0]), unix.F_SETPIPE_SZ, pipeSize) // a smaller one is only slower
	return p, nil
}

// release never keeps a pipe that still holds a connection's bytes.
func (p *pipe) release() {
	if p.held == 0 {
		select {
		case sparePipes <- p:
			return
		default:
		}
	}
	_ = unix.Close(p.ends[0])
	_ = unix.Close(p.ends[1])
}

// fillPipe waits for bytes. It returns no pipe at the end of the stream.
func fillPipe(from syscall.RawConn, most int) (p *pipe, err error) {
	waitErr := from.Read(func(fd uintptr) bool {
		if p, err = takePipe(); err != nil {
			return true
		}
		if p.held, err = splice(int(fd), p.ends[1], most); p.held == 0 {
			p.release()
			p = nil
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	if waitErr != nil {
		return nil, waitErr
	}
	return p, err
}

func (p *pipe) drain(to syscall.RawConn) (err error) {
	waitErr := to.Write(func(fd uintptr) bool {
		for err = nil; p.held > 0 && err == nil; {
			var n int
			n, err = splice(p.ends[0], int(fd), p.held)
			p.held -= n
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	if waitErr != nil {
		return waitErr
	}
	return err
}

func splice(from, to, most int) (int, error) {
	for {
		n, err := unix.Splice(from, nil, to, nil, most, unix.SPLICE_F_NONBLOCK|unix.SPLICE_F_MOVE)
		if !errors.Is(err, unix.EINTR) {
			return int(max(n, 0)), err
		}
	}
}
