package syscalls

import (
	"slices"

	"golang.org/x/sys/unix"
)

// git is for the host's git and the thread that starts it. It has files, threads and children, but no socket or
// namespace. Its C library is not ours to know, so any other call fails instead of ending it.
func git() Filter {
	const namespaces = unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC |
		unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET
	return Filter{Name: "Git", File: "gitbpf/git", Rules: slices.Concat(
		whitelisted(),
		libc(),
		allow("mmap", "mprotect", "membarrier"),
		allowIf("clone", masked(0, namespaces, 0)),
		allow("fork", "vfork", "wait4", "waitid", "getpgid", "getpgrp", "setpgid", "setsid"),
		allow("pipe", "pipe2", "close_range", "epoll_ctl", "epoll_pwait"),
		allow("link", "linkat", "symlink", "symlinkat", "fchmod", "statfs", "fstatfs", "sync_file_range"),
		allow("chmod", "fchmodat"), // see keepModes
		allowIf("prctl", is(0, unix.PR_SET_PDEATHSIG)),
		refuse(unix.ENOSYS, "clone3"), // a filter cannot see its flags, and glibc then uses clone
	)}
}

// keepModes goes beneath git's filter, with every other call allowed. Landlock does not judge chmod, and git needs it
// only in a repository that several accounts share, and for a reftable.
func keepModes() Filter {
	return Filter{Name: "KeepModes", File: "gitbpf/git", Rules: refuse(unix.EPERM, "chmod", "fchmodat")}
}
