package bulk

import (
	"net"
	"sync"

	"golang.org/x/sys/unix"

	"lazaret/internal/stream"
)

// maxBatches bounds the memory that stalled readers can hold. Beyond it, connections go on without batches.
const maxBatches = 32

var batchSlots = make(chan struct{}, maxBatches)

// Batched is a socket under TLS, which by itself makes a system call for every record. See Batch.
type Batched struct {
	net.Conn

	// These belong to the reader.
	sink    *Batched
	input   *[stream.BufferSize]byte
	unread  []byte
	failure error // met while reading ahead; the kernel reports a reset only once

	mu     sync.Mutex
	output *[stream.BufferSize]byte // nil: writes go out at once
	unsent int
}

// NetConn returns the socket.
func (b *Batched) NetConn() net.Conn { return b.Conn }

// Batch makes b read many records at once, and gathers what is written to sink meanwhile. Whatever has been gathered
// is sent before b waits again, so nothing is delayed. The reader must call EndBatch when it has stopped reading.
func (b *Batched) Batch(sink *Batched) { b.sink = sink }

// EndBatch sends what has been gathered, and gives the buffers back.
func (b *Batched) EndBatch() error {
	if b.input == nil {
		return nil
	}
	stream.Buffers.Put(b.input)
	b.input, b.unread = nil, nil
	defer func() { <-batchSlots }()
	b.sink.mu.Lock()
	defer b.sink.mu.Unlock()
	err := b.sink.flush()
	stream.Buffers.Put(b.sink.output)
	b.sink.output = nil
	return err
}

func (b *Batched) Read(p []byte) (int, error) {
	if len(b.unread) == 0 {
		if err := b.EndBatch(); err != nil {
			return 0, err
		}
		if b.failure != nil {
			return 0, b.failure
		}
		n, err := b.Conn.Read(p)
		if err == nil && n == len(p) && b.sink != nil {
			b.readAhead()
		}
		return n, err
	}
	n := copy(p, b.unread)
	b.unread = b.unread[n:]
	return n, nil
}

// readAhead starts a batch with what has arrived already. A failure is left for the next read to meet.
func (b *Batched) readAhead() {
	raw := stream.RawConn(b.Conn)
	if raw == nil {
		return
	}
	select {
	case batchSlots <- struct{}{}:
	default:
		return
	}
	b.input, _ = stream.Buffers.Get().(*[stream.BufferSize]byte)
	_ = raw.Control(func(fd uintptr) {
		n, err := unix.Read(int(fd), b.input[:])
		if n > 0 {
			b.unread = b.input[:n]
		} else if err != unix.EAGAIN && err != unix.EINTR {
			b.failure = err
		}
	})
	b.sink.mu.Lock()
	defer b.sink.mu.Unlock()
	b.sink.output, _ = stream.Buffers.Get().(*[stream.BufferSize]byte)
}

func (b *Batched) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.unsent+len(p) > stream.BufferSize {
		if err := b.flush(); err != nil {
			return 0, err
		}
	}
	if b.output == nil || len(p) > stream.BufferSize {
		return b.Conn.Write(p)
	}
	b.unsent += copy(b.output[b.unsent:], p)
	return len(p), nil
}

// flush needs b.mu.
func (b *Batched) flush() error {
	if b.unsent == 0 {
		return nil
	}
	_, err := b.Conn.Write(b.output[:b.unsent])
	b.unsent = 0
	return err
}
