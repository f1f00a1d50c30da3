// Package bpf holds the seccomp filters of policy/syscalls, compiled ahead of time because libseccomp needs cgo and
// the shipped binaries are static. Each program's filter has a package of its own below this one.
package bpf

import "golang.org/x/sys/unix"

//go:generate env CGO_ENABLED=1 go run -tags filtergen ./gen

// Program is a filter for the architecture of this build. It checks the architecture first.
type Program struct {
	Calls    int // how many system calls it can allow
	ArgRules int // how many conditions it puts on their arguments
	Code     []unix.SockFilter
}

// ownPID is syscalls.OwnPID.
const ownPID = 0x7e57_1d00

// For returns the program's code for the process pid, with violation as the answer to a call that is not listed.
func (p Program) For(pid int, violation uint32) []unix.SockFilter {
	code := append([]unix.SockFilter(nil), p.Code...)
	for i, instruction := range code {
		switch {
		case instruction.Code == unix.BPF_JMP|unix.BPF_JEQ && instruction.K == ownPID:
			code[i].K = uint32(pid)
		case instruction.Code == unix.BPF_RET && instruction.K == unix.SECCOMP_RET_KILL_PROCESS:
			code[i].K = violation
		}
	}
	return code
}
