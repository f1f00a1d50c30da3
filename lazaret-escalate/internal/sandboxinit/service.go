package sandboxinit

import (
	"errors"
	"os"
	"slices"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"lazaret/internal/proto/clientkeeper"
)

// settled is the outcome of settle, for which init has the rights only once.
var settled struct {
	sync.Once
	err error
}

// standIn makes init what a service's scripts take process 1 for: their own command. They log to /proc/1/fd/1, and
// signal it, so it takes that command's output and its rights. It is called before each run of the command.
func standIn(service clientkeeper.Service, as account, stdio []*os.File) error {
	settled.Do(func() { settled.err = settle(service, as) })
	return errors.Join(
		settled.err,
		unix.Dup3(int(stdio[1].Fd()), unix.Stdout, 0),
		unix.Dup3(int(stdio[2].Fd()), unix.Stderr, 0),
	)
}

func settle(service clientkeeper.Service, as account) error {
	errs := []error{prepareOwned(service.Owned)}
	for _, capability := range service.Rights.Dropped {
		errs = append(errs, prctlEverywhere(unix.PR_CAPBSET_DROP, capability))
	}
	if service.Rights.NoNewPrivileges {
		errs = append(errs, prctlEverywhere(unix.PR_SET_NO_NEW_PRIVS, 1))
	}
	// runsc 20260224 leaves this directory with the user who init was when it was first looked up.
	_ = os.Chown("/proc/1/fd", int(as.Uid), int(as.Gid))
	if !service.KeepsRoot {
		errs = append(errs, become(as), shed(service.Rights.Dropped), unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0))
	}
	return errors.Join(errs...)
}

// prctlEverywhere sets what belongs to a thread, since any of them may fork.
func prctlEverywhere(option, value int) error {
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, uintptr(option), uintptr(value), 0); errno != 0 {
		return os.NewSyscallError("prctl", errno)
	}
	return nil
}

func become(as account) error {
	var groups []int
	for _, group := range as.Groups {
		groups = append(groups, int(group))
	}
	return errors.Join(syscall.Setgroups(groups), syscall.Setgid(int(as.Gid)), syscall.Setuid(int(as.Uid)))
}

// shed gives up capabilities, since /proc/1 is closed to a program that has fewer than init.
// Init must still be able to stop a command that changes its user.
func shed(capabilities []int) error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	for _, capability := range capabilities {
		if capability != unix.CAP_KILL || slices.Contains(capabilities, unix.CAP_SETUID) {
			sets[0].Permitted &^= 1 << capability
			sets[0].Effective &^= 1 << capability
		}
	}
	_, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET,
		uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)), 0) //nolint:gosec // the call takes pointers
	if errno != 0 {
		return os.NewSyscallError("capset", errno)
	}
	return nil
}
