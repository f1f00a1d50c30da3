// Package confine locks the calling process down for good, with Landlock and then seccomp.
//
// The main package must carry these settings. Without them the Go runtime makes calls that the filters forbid:
//
//	//go:debug containermaxprocs=0
//	//go:debug updatemaxprocs=0
//	//go:debug decoratemappings=0
package confine

import (
	"fmt"
	"os"
	"runtime"
	"time"
	"unsafe"

	"github.com/landlock-lsm/go-landlock/landlock"
	landlocksys "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"lazaret/internal/bpf"
	"lazaret/internal/fail"
)

// Policy says what a process keeps besides its open descriptors. It never keeps access to any path.
type Policy struct {
	Filter  bpf.Program
	Network bool // Landlock lets it bind and connect TCP and UDP sockets
}

// LandlockABI returns the version of Landlock that the kernel offers, or 0 for none.
func LandlockABI() int {
	abi, err := landlocksys.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return abi
}

// Self confines every thread, present and future, and returns the Landlock ABI in force. Landlock is applied as far
// as the kernel has it; 0 means not at all. Seccomp is mandatory, and after any error the caller must exit.
func Self(policy Policy) (landlockABI int, err error) {
	if builtWithCgo {
		return 0, fail.New("this binary was built with cgo, and the C library makes calls that its seccomp filter forbids",
			"build it with CGO_ENABLED=0, as make does")
	}
	// The first timer makes the runtime set up its poller, with calls that no filter allows.
	time.AfterFunc(time.Hour, func() {}).Stop()

	config := landlock.V11.BestEffort()
	if policy.Network {
		config.HandledAccessNet = 0
	}
	landlockABI = LandlockABI()
	if err := config.Restrict(); err != nil {
		return 0, fmt.Errorf("cannot apply Landlock: %w", err)
	}
	if err := loadFilter(policy.Filter.For(os.Getpid(), unix.SECCOMP_RET_KILL_PROCESS)); err != nil {
		return 0, fail.Hint(fmt.Errorf("cannot install the seccomp filter: %w", err),
			"use a kernel built with CONFIG_SECCOMP_FILTER")
	}
	return landlockABI, nil
}

func loadFilter(code []unix.SockFilter) error {
	// no_new_privs belongs to the thread; TSYNC copies it to the others with the filter.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(code)), Filter: unsafe.SliceData(code)}
	thread, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC,
		uintptr(unsafe.Pointer(&program)))
	switch {
	case errno != 0:
		return errno
	case thread != 0:
		return fmt.Errorf("thread %d has a filter of its own", thread)
	}
	return nil
}
