package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"lazaret/internal/bpf"
	"lazaret/internal/confine"
	"lazaret/internal/routerwire"
)

// checkIdentity keeps the rules out of a namespace that was not prepared for them, such as the host's.
func checkIdentity() error {
	if uid := os.Geteuid(); uid != routerwire.UID {
		return fmt.Errorf("the router runs as user %d, not %d", uid, routerwire.UID)
	}
	return nil
}

// confineSelf gives up CAP_NET_ADMIN, and then every file and most system calls.
func confineSelf() error {
	// Capabilities belong to threads. Emptying the permitted set empties the ambient one too.
	header, none := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, new([2]unix.CapUserData)
	_, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(header)), uintptr(unsafe.Pointer(none)), 0)
	runtime.KeepAlive(header)
	runtime.KeepAlive(none)
	if errno == unix.ENOTSUP {
		return fmt.Errorf("cannot drop capabilities in a binary built with cgo; build it with CGO_ENABLED=0: %w", errno)
	} else if errno != 0 {
		return fmt.Errorf("cannot drop capabilities: %w", errno)
	}
	// A core dump would put the secrets on disk.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	if err := unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: hardMemory, Max: hardMemory}); err != nil && !errors.Is(err, unix.EPERM) {
		return os.NewSyscallError("setrlimit", err) // EPERM: the limit is lower already
	}
	_, err := confine.Self(confine.Policy{Filter: bpf.Router, Network: true})
	return err
}
