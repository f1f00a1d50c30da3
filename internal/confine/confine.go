// Package confine locks the calling process down for good, with limits, Landlock and then seccomp.
//
// The main package must carry these settings. Without them the Go runtime makes calls that the filters forbid:
//
//	//go:debug containermaxprocs=0
//	//go:debug updatemaxprocs=0
//	//go:debug decoratemappings=0
package confine

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"
	"unsafe"

	"github.com/landlock-lsm/go-landlock/landlock"
	"golang.org/x/sys/unix"

	"lazaret/internal/bpf"
	"lazaret/internal/fail"
)

const readAccess = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR

// Policy says what a process keeps besides its open descriptors.
type Policy struct {
	Filter  bpf.Program
	Memory  uint64 // the cap on its data, in bytes; 0 for none
	Network bool   // Landlock lets it bind and connect TCP and UDP sockets

	// Read and Write are the directories below which it may open files. They need the filter helperbpf.Files.
	Read, Write []string
	// AnyOwner keeps the capabilities with which root of a user namespace reads and makes files of other accounts.
	AnyOwner bool
}

// Self confines every thread, present and future. Landlock is applied as far as the kernel has it, which doctor
// reports. All else is mandatory, and after any error the caller must exit.
func Self(policy Policy) error {
	if builtWithCgo {
		return fail.New("this binary was built with cgo, and the C library makes calls that its seccomp filter forbids",
			"build it with CGO_ENABLED=0, as make does")
	}
	if err := shed(policy); err != nil {
		return err
	}
	// The first timer makes the runtime set up its poller, with calls that no filter allows.
	time.AfterFunc(time.Hour, func() {}).Stop()

	config := landlock.V11.BestEffort()
	if policy.Network {
		config.HandledAccessNet = 0
	}
	if err := config.Restrict(policy.rules()...); err != nil {
		return fmt.Errorf("cannot apply Landlock: %w", err)
	}
	// no_new_privs belongs to the thread; TSYNC copies it to the others with the filter.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return loadFilter(policy.Filter.For(os.Getpid(), unix.SECCOMP_RET_KILL_PROCESS), unix.SECCOMP_FILTER_FLAG_TSYNC)
}

func (p Policy) rules() []landlock.Rule {
	var rules []landlock.Rule
	for _, dir := range p.Read {
		rules = append(rules, landlock.PathAccess(readAccess, dir))
	}
	for _, dir := range p.Write {
		rules = append(rules, landlock.RWDirs(dir).WithRefer())
	}
	return rules
}

// shed gives up core dumps, which would put keys on the disk, then memory beyond the cap, and the capabilities.
func shed(policy Policy) error {
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	limits := map[int]uint64{unix.RLIMIT_CORE: 0, unix.RLIMIT_DATA: cmp.Or(policy.Memory, unix.RLIM_INFINITY)}
	for resource, most := range limits {
		var limit unix.Rlimit
		err := unix.Getrlimit(resource, &limit)
		if most = min(most, limit.Max); err == nil {
			err = unix.Setrlimit(resource, &unix.Rlimit{Cur: most, Max: most})
		}
		if err != nil {
			return os.NewSyscallError("setrlimit", err)
		}
	}
	// Capabilities belong to threads. Emptying the permitted set empties the ambient one too.
	header, kept := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, new([2]unix.CapUserData)
	if policy.AnyOwner {
		const wanted = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID
		if err := unix.Capget(header, &kept[0]); err != nil {
			return os.NewSyscallError("capget", err)
		}
		held := kept[0].Permitted & wanted
		*kept = [2]unix.CapUserData{{Permitted: held, Effective: held}}
	}
	_, _, errno := syscall.AllThreadsSyscall(
		unix.SYS_CAPSET,
		uintptr(unsafe.Pointer(header)),
		uintptr(unsafe.Pointer(kept)),
		0,
	)
	if errno != 0 {
		return os.NewSyscallError("capset", errno)
	}
	return nil
}

// loadFilter must be called on a locked thread.
func loadFilter(code []unix.SockFilter, flags uintptr) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	program := unix.SockFprog{Len: uint16(len(code)), Filter: unsafe.SliceData(code)}
	thread, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags,
		uintptr(unsafe.Pointer(&program)))
	switch {
	case errno != 0:
		return fail.Hint(fmt.Errorf("cannot install the seccomp filter: %w", errno),
			"use a kernel built with CONFIG_SECCOMP_FILTER")
	case thread != 0:
		return fmt.Errorf("cannot install the seccomp filter: thread %d has one of its own", thread)
	}
	return nil
}
