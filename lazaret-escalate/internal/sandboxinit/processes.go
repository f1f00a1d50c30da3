package sandboxinit

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Fields of proc_pid_stat(5), counted from the one after the name.
const stateField, groupField, ownTimes, childrensTimes, statFields = 0, 2, 11, 13, 15

func processIDs() []int {
	var pids []int
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// statOf returns empty fields for a process that has gone.
func statOf(pid int) (fields [statFields]string) {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	copy(fields[:], strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])))
	return fields
}

// members lists the processes in the Unix session that leader leads.
func members(leader int) []int {
	return slices.DeleteFunc(processIDs(), func(pid int) bool {
		session, err := unix.Getsid(pid)
		return err != nil || session != leader || leader <= 0
	})
}

func signalSession(leader int, signal syscall.Signal) {
	for _, pid := range members(leader) {
		_ = unix.Kill(pid, signal)
	}
}

// continueStopped wakes a program that stopped itself under a wrapper, where init gets no word of it.
// A shell with job control gives each job another group, and those stay as the user left them.
func continueStopped(leader int) {
	for _, pid := range members(leader) {
		if stat := statOf(pid); stat[stateField] == "T" && stat[groupField] == strconv.Itoa(leader) {
			_ = unix.Kill(pid, unix.SIGCONT)
		}
	}
}
