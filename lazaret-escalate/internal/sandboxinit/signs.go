package sandboxinit

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"lazaret/internal/proto/keeperinit"
)

// signs answers a keeper's probe of a session, which is nil if it has just ended.
func signs(s *session) *keeperinit.Signs {
	found := &keeperinit.Signs{Ticks: ticksUsed()}
	if s != nil && s.terminal != nil {
		found.Unread = s.terminal.unread()
	}
	return found
}

// ticksUsed adds up the processor time of every process so far, but for init's own.
func ticksUsed() (total int64) {
	for _, pid := range processIDs() {
		stat := statOf(pid)
		first := ownTimes
		if pid == os.Getpid() {
			first = childrensTimes
		}
		for _, field := range stat[first:] {
			ticks, _ := strconv.ParseInt(field, 10, 64)
			total += ticks
		}
	}
	return total
}

// unread reports whether typed input waits for a program to read it.
func (p *pty) unread() bool {
	replica, err := unix.Open(p.name, unix.O_RDONLY|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(replica)
	waiting := []unix.PollFd{{Fd: int32(replica), Events: unix.POLLIN}}
	_, _ = unix.Poll(waiting, 0) // after a failure, Revents is empty
	return waiting[0].Revents&unix.POLLIN != 0
}
