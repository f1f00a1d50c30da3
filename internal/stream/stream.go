// Package stream moves the bytes of a connection that Lazaret stands in the middle of.
//
// Both ends see what they would without it: an end of file closes one direction, and a failure arrives as a reset and
// never as a clean end. Unlike under io.Copy, an idle socket holds neither a buffer nor a pipe.
package stream

import (
	"errors"
	"io"
	"math"
	"net"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Everything is the limit of a copy that ends only with its source.
const Everything = math.MaxInt64

const (
	// BufferSize is that of each of Buffers.
	BufferSize = 128 << 10
	// RecordSize is the most that one read of TLS yields.
	RecordSize = 16 << 10
)

// Buffers are shared by all copies.
var Buffers = sync.Pool{New: func() any { return new([BufferSize]byte) }}

// Join carries both directions until both have ended, and closes the connections.
func Join(client, server net.Conn) {
	var directions sync.WaitGroup
	directions.Go(func() {
		readErr, writeErr := Copy(client, server, Everything)
		EndAnswer(client, server, errors.Join(readErr, writeErr))
	})
	// After a failed write the server may still have an answer on its way, such as why it stopped reading.
	if readErr, _ := Copy(server, client, Everything); readErr != nil {
		Reset(server)
	}
	CloseWrite(server)
	directions.Wait()
	_ = server.Close()
	_ = client.Close()
}

// EndAnswer passes on the end of the server's direction. If it failed, nothing more can come of the connection.
func EndAnswer(client, server net.Conn, failure error) {
	if failure != nil {
		Reset(client)
		Reset(server)
	}
	CloseWrite(client)
}

// Reset ends a connection so that its peer sees a failure and not an end of file.
func Reset(conn net.Conn) {
	for inner := under(conn); inner != nil; inner = under(conn) {
		conn = inner
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}

// CloseWrite sends an end of file on every layer of conn that can do so and stay open.
func CloseWrite(conn net.Conn) {
	for ; conn != nil; conn = under(conn) {
		if half, ok := conn.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}
}

// under returns the connection that conn wraps, as TLS does, or nil.
func under(conn net.Conn) net.Conn {
	if wrapper, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return wrapper.NetConn()
	}
	return nil
}

// Copy copies until limit bytes have passed or src ends, and says which side failed.
func Copy(dst io.Writer, src io.Reader, limit int64) (readErr, writeErr error) {
	from := RawConn(src)
	if from == nil {
		return copyWrapped(dst, src, limit)
	}
	for limit > 0 {
		buffer, n, err := fillBuffer(from, int(min(limit, BufferSize)))
		if buffer == nil {
			return err, nil
		}
		_, err = dst.Write(buffer[:n])
		Buffers.Put(buffer)
		if err != nil {
			return nil, err
		}
		limit -= int64(n)
	}
	return nil, nil
}

// fillBuffer waits for bytes. It returns no buffer at the end of the stream.
func fillBuffer(from syscall.RawConn, most int) (buffer *[BufferSize]byte, n int, err error) {
	waitErr := from.Read(func(fd uintptr) bool {
		buffer, _ = Buffers.Get().(*[BufferSize]byte)
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			n, err = unix.Read(int(fd), buffer[:most])
		}
		if n <= 0 {
			Buffers.Put(buffer)
			buffer = nil
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	if waitErr != nil {
		return nil, 0, waitErr
	}
	return buffer, n, err
}

// copyWrapped serves a source such as TLS, which can be waited for only with a buffer in hand.
func copyWrapped(dst io.Writer, src io.Reader, limit int64) (readErr, writeErr error) {
	buffer := make([]byte, min(limit, RecordSize))
	for limit > 0 && readErr == nil {
		var n int
		n, readErr = src.Read(buffer[:min(limit, int64(len(buffer)))])
		if n == 0 {
			continue
		}
		if _, err := dst.Write(buffer[:n]); err != nil {
			return nil, err
		}
		limit -= int64(n)
	}
	if errors.Is(readErr, io.EOF) {
		return nil, nil
	}
	return readErr, nil
}

// RawConn returns nil for anything but a socket.
func RawConn[T any](stream T) syscall.RawConn {
	if socket, ok := any(stream).(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			return raw
		}
	}
	return nil
}
