// Package inotify tells of changes to files and directories. Masks are those of inotify(7).
package inotify

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
)

// ID stands for one watched file or directory, wherever it is moved.
type ID int32

// Event is one change. With unix.IN_Q_OVERFLOW in its Mask, it says that some were lost.
type Event struct {
	ID     ID
	Mask   uint32
	Cookie uint32 // the same for both halves of a rename
	Name   string // of the entry, in a watched directory
}

// Watcher may be used by several goroutines, of which one calls Next.
type Watcher struct {
	file   *os.File
	buffer []byte
}

// New returns a Watcher that watches nothing yet.
func New() (*Watcher, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, fail.Hint(os.NewSyscallError("inotify_init", err),
			"close some programs that watch files, or raise the sysctl fs.inotify.max_user_instances")
	}
	return &Watcher{file: os.NewFile(uintptr(fd), "inotify"), buffer: make([]byte, 16<<10)}, nil
}

// Add watches what is at path. For one that is watched already, it returns the same ID and replaces the mask.
func (w *Watcher) Add(path string, mask uint32) (ID, error) {
	conn, err := w.file.SyscallConn()
	if err != nil {
		return 0, err
	}
	var id int
	if closed := conn.Control(func(fd uintptr) { id, err = unix.InotifyAddWatch(int(fd), path, mask) }); closed != nil {
		return 0, closed
	}
	if errors.Is(err, unix.ENOSPC) {
		return 0, fail.New("too many directories are being watched",
			"close some programs that watch files, or raise the sysctl fs.inotify.max_user_watches")
	}
	return ID(id), os.NewSyscallError("inotify_add_watch", err)
}

// AddOpen is Add for an open descriptor, which no change to a path can redirect.
func (w *Watcher) AddOpen(fd uintptr, mask uint32) (ID, error) {
	return w.Add(fmt.Sprintf("/proc/self/fd/%d", fd), mask)
}

// Next waits for events. It fails after Close, or at the deadline.
func (w *Watcher) Next() ([]Event, error) {
	n, err := w.file.Read(w.buffer)
	return parse(w.buffer[:n]), err
}

// Queued returns the events that have come so far, whatever the deadline, and does not wait.
func (w *Watcher) Queued() (events []Event) {
	conn, err := w.file.SyscallConn()
	if err != nil {
		return nil
	}
	_ = conn.Control(func(fd uintptr) { // it fails only once closed
		size, _ := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
		buffer := make([]byte, size)
		n, _ := unix.Read(int(fd), buffer)
		events = parse(buffer[:max(n, 0)])
	})
	return events
}

func parse(rest []byte) []Event {
	var events []Event
	for len(rest) >= unix.SizeofInotifyEvent {
		field := func(i int) uint32 { return binary.NativeEndian.Uint32(rest[4*i:]) }
		end := unix.SizeofInotifyEvent + int(field(3))
		name := bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00")
		events = append(events, Event{ID: ID(field(0)), Mask: field(1), Cookie: field(2), Name: string(name)})
		rest = rest[end:]
	}
	return events
}

// File can be read once there is an event. It is for a caller that waits for a pipe in the same way.
func (w *Watcher) File() *os.File { return w.file }

// SetDeadline bounds the wait of Next.
func (w *Watcher) SetDeadline(deadline time.Time) { _ = w.file.SetReadDeadline(deadline) } // it fails only once closed

// Close ends the watching. It can take tens of milliseconds in the kernel, so nothing urgent should wait for it.
func (w *Watcher) Close() { _ = w.file.Close() }
