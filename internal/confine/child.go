package confine

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"unsafe"

	landlocksys "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"lazaret/internal/bpf"
)

// Child is what another program may do. Each path is a file, or a directory with all below it, and may be missing.
type Child struct {
	Filter  bpf.Program // a call that it does not list fails
	Refused bpf.Program // if set, the calls that it lists fail too

	Read, Write, Execute []string
}

const (
	fileAccess = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE |
		unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	writeAccess = readAccess | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE |
		unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
		unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REFER
	executeAccess = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_EXECUTE
)

// Start calls start on a confined thread, so that the process which it starts is confined from its first instruction.
// The thread then ends, and the caller's process stays as it was.
func (c Child) Start(start func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() { // the first thread would not end, but stay confined
			defer runtime.UnlockOSThread()
			done <- c.Start(start)
			return
		}
		err := c.confineThread()
		if err == nil {
			err = start()
		}
		done <- err
	}()
	return <-done
}

func (c Child) confineThread() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	if abi, err := landlocksys.LandlockGetABIVersion(); err == nil { // doctor reports a kernel without it
		if err := c.restrictPaths(abi); err != nil {
			return fmt.Errorf("cannot apply Landlock: %w", err)
		}
	}
	if c.Refused.Code != nil {
		if err := loadFilter(c.Refused.For(0, unix.SECCOMP_RET_ALLOW), 0); err != nil {
			return err
		}
	}
	return loadFilter(c.Filter.For(0, unix.SECCOMP_RET_ERRNO|uint32(unix.ENOSYS)), 0)
}

// restrictPaths does without go-landlock's rule sets, which apply to every thread.
func (c Child) restrictPaths(abi int) error {
	handled := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER - 1}
	if abi >= 2 {
		handled.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_REFER
	}
	if abi >= 3 {
		handled.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if abi >= 6 {
		handled.Scoped = unix.LANDLOCK_SCOPE_SIGNAL
	}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET,
		uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(ruleset))
	for access, paths := range map[uint64][]string{readAccess: c.Read, writeAccess: c.Write, executeAccess: c.Execute} {
		for _, path := range paths {
			if err := allowPath(int(ruleset), path, access&handled.Handled_access_fs); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func allowPath(ruleset int, path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.EACCES) {
		return nil
	} else if err != nil {
		return err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		access &= fileAccess
	}
	return landlocksys.LandlockAddPathBeneathRule(ruleset,
		&landlocksys.PathBeneathAttr{AllowedAccess: access, ParentFd: fd}, 0)
}
