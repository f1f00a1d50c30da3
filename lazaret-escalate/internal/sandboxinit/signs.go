package sandboxinit

import (
	"bytes"
	"os"
	"strconv"
	"strings"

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
	const ownTimes, childrensTimes, end = 11, 13, 15 // fields of proc_pid_stat(5), counted from the one after the name
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		first := ownTimes
		if pid == os.Getpid() {
			first = childrensTimes
		}
		for i := first; i < min(end, len(fields)); i++ {
			ticks, _ := strconv.ParseInt(fields[i], 10, 64)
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
