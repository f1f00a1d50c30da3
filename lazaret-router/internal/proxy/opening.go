package proxy

import (
	"io"
	"net"

	"golang.org/x/sync/semaphore"

	"lazaret/internal/proto/routerkeeper"
	"lazaret/internal/stream/bulk"
)

var largeOpenings = semaphore.NewWeighted(maxLargeOpenings)

// opening is a client's connection, with the bytes that have been read from it but not passed on.
// Read yields those first.
type opening struct {
	net.Conn
	held   []byte
	large  bool // holds a unit of largeOpenings
	broken bool // the client has reset the connection
}

// NetConn returns the connection without the held bytes.
func (o *opening) NetConn() net.Conn { return o.Conn }

// fill waits for more bytes.
func (o *opening) fill() error {
	if len(o.held) == cap(o.held) {
		size := smallOpening
		switch {
		case len(o.held) >= largeOpening:
			return Refuse(routerkeeper.Malformed, "its opening is too long")
		case len(o.held) < smallOpening:
		case o.large || largeOpenings.TryAcquire(1):
			o.large, size = true, largeOpening
		default:
			return Refuse(routerkeeper.Busy, "long requests")
		}
		o.held = append(make([]byte, 0, size), o.held...)
	}
	n, err := o.Conn.Read(o.held[len(o.held):cap(o.held)])
	o.held = o.held[:len(o.held)+n]
	if n > 0 {
		return nil
	}
	o.note(err)
	return err
}

func (o *opening) note(readErr error) {
	if failure, ok := readErr.(net.Error); ok && !failure.Timeout() { //nolint:errorlint // Read does not wrap it
		o.broken = true
	}
}

// discard drops the first n held bytes, and with the last of them the buffer.
func (o *opening) discard(n int) {
	if n == 0 {
		return
	}
	o.held = o.held[n:]
	if len(o.held) > 0 {
		return
	}
	o.held = nil
	if o.large {
		o.large = false
		largeOpenings.Release(1)
	}
}

func (o *opening) Read(p []byte) (int, error) {
	if len(o.held) == 0 {
		return o.Conn.Read(p)
	}
	n := copy(p, o.held)
	o.discard(n)
	return n, nil
}

// copyTo passes on the next n bytes.
func (o *opening) copyTo(dst io.Writer, n int64) error {
	if first := int(min(n, int64(len(o.held)))); first > 0 {
		if _, err := dst.Write(o.held[:first]); err != nil {
			return err
		}
		o.discard(first)
		n -= int64(first)
	}
	readErr, writeErr := bulk.Splice(dst, o.Conn, n)
	if readErr != nil {
		o.broken = true
		return readErr
	}
	return writeErr
}
