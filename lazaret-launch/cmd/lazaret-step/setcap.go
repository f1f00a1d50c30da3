package main

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// Where a seccomp filter finds a call's number, and the size of an extended attribute.
	callOffset, sizeOffset = 0, 40
	// The sizes of the two forms of security.capability.
	capabilitySize, namespacedCapabilitySize = 20, 24
)

// passOverSetcap lets setcap succeed, and do nothing. gVisor writes no capability to a file of the host. The usual one
// is for low ports, which under gVisor any user has. A filter cannot read the attribute's name, so it goes by the size.
func passOverSetcap() error {
	const load, ifEqual = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	code := []unix.SockFilter{
		{Code: load, K: callOffset},
		{Code: ifEqual, K: unix.SYS_SETXATTR, Jt: 1},
		{Code: ifEqual, K: unix.SYS_FSETXATTR, Jf: 4},
		{Code: load, K: sizeOffset},
		{Code: ifEqual, K: capabilitySize, Jt: 1},
		{Code: ifEqual, K: namespacedCapabilitySize, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO}, // with the error 0
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]} //nolint:gosec // it is short
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC,
		uintptr(unsafe.Pointer(&program))) //nolint:gosec // the call takes a pointer
	if errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}
