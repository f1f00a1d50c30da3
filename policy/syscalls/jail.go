package syscalls

import (
	"slices"

	"golang.org/x/sys/unix"
)

// The jail's profiles are named in audit records, so a released one never changes. Add a -v2 instead.

// jailWhitelist is whitelist-v1, for programs that bring no C library.
func jailWhitelist() Filter {
	return Filter{Name: "JailWhitelist", File: "jailbpf/jail", Rules: slices.Concat(
		whitelisted(),
		allowIf("mmap", masked(2, unix.PROT_EXEC, 0), is(3, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)),
	)}
}

// jailStatic is static-v1: one thread, which can make no new code.
func jailStatic() Filter {
	return Filter{Name: "JailStatic", File: "jailbpf/jail", Rules: slices.Concat(
		whitelisted(),
		libc(),
		allowIf("mmap", masked(2, unix.PROT_EXEC, 0)),
		allowIf("mprotect", masked(2, unix.PROT_EXEC, 0)),
	)}
}

// jailDynamic is dynamic-v1: shared libraries, threads and child processes, but no new namespace, mount or socket.
func jailDynamic() Filter {
	const namespaces = unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC |
		unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET
	return Filter{Name: "JailDynamic", File: "jailbpf/jail", Rules: slices.Concat(
		whitelisted(),
		libc(),
		allow("mmap", "mprotect", "msync", "mincore", "membarrier"),

		allowIf("clone", masked(0, namespaces, 0)),
		allow("fork", "vfork", "wait4", "waitid", "pidfd_open", "pidfd_send_signal", "capget"),
		allow("getpgid", "getpgrp", "setpgid", "getsid", "setsid",
			"getpriority", "sched_getparam", "sched_getscheduler"),
		allow("setuid", "setgid", "setreuid", "setregid", "setresuid", "setresgid"), // make and shells reset their ids
		allow("timer_create", "timer_settime", "timer_gettime", "timer_delete"),
		allowValues("prctl", 0, unix.PR_SET_NAME, unix.PR_GET_NAME, unix.PR_SET_VMA, unix.PR_SET_PDEATHSIG,
			unix.PR_GET_DUMPABLE, unix.PR_SET_DUMPABLE, unix.PR_GET_NO_NEW_PRIVS, unix.PR_GET_SECCOMP,
			unix.PR_GET_SECUREBITS, unix.PR_CAPBSET_READ, unix.PR_CAP_AMBIENT),

		allow("pipe", "pipe2", "eventfd2", "timerfd_create", "timerfd_settime", "signalfd4", "close_range"),
		allow("epoll_create1", "epoll_ctl", "epoll_wait", "epoll_pwait", "epoll_pwait2"),
		// A datagram pair could send to a path.
		allowIf("socketpair", is(0, unix.AF_UNIX), masked(1, 0xf, unix.SOCK_STREAM)),
		allow("getsockname", "getpeername", "getsockopt", "setsockopt", "shutdown"),
		allow("sendto", "recvfrom", "sendmsg", "recvmsg"),

		allow("sendfile", "splice", "copy_file_range", "fadvise64", "fallocate", "flock", "statfs", "fstatfs"),
		allow("link", "linkat", "symlink", "symlinkat", "utimensat", "chmod", "fchmod", "fchmodat"),
		allow("chown", "lchown", "fchown", "fchownat"),
		allow("getxattr", "lgetxattr", "fgetxattr", "listxattr", "llistxattr", "flistxattr"),
		allowValues("ioctl", 1, unix.TCSETS, unix.TCSETSW, unix.TCSETSF, unix.TCSETS2, unix.TCSETSW2, unix.TCSETSF2,
			unix.TIOCGPGRP, unix.TIOCINQ, fionbio, fionclex, fioclex),

		// Libraries try these and do without. A filter cannot see clone3's flags.
		refuse(unix.ENOSYS, "clone3", "openat2", "io_uring_setup", "memfd_create", "pkey_alloc", "get_mempolicy"),
		refuse(unix.ENOTSUP, "setxattr", "lsetxattr", "fsetxattr"),
		[]Rule{
			{Call: "socket", When: []Condition{is(0, unix.AF_UNIX)}, Errno: unix.EACCES}, // glibc looks for nscd
			{Call: "ioctl", When: []Condition{is(1, unix.FICLONE)}, Errno: unix.ENOTSUP}, // cp
		},
	)}
}

const fionbio, fionclex, fioclex = 0x5421, 0x5450, 0x5451

// whitelisted is the part of whitelist-v1 that has no argument rules.
func whitelisted() []Rule {
	return allow("read", "write", "openat", "close", "lseek", "brk", "munmap", "execve", "exit_group",
		"rt_sigaction", "rt_sigprocmask", "getrandom", "clock_gettime", "fstat")
}

// libc is what the C library needs for start-up, memory, stdio, files, time and signals.
func libc() []Rule {
	return slices.Concat(
		allow("arch_prctl", "set_tid_address", "set_robust_list", "rseq", "prlimit64", "getrlimit", "exit"),
		allow("mremap", "madvise", "futex", "sched_yield", "sched_getaffinity", "getcpu"),
		allow("sysinfo"), // qsort
		allow("readv", "writev", "pread64", "pwrite64", "dup", "dup2", "dup3", "fcntl"),
		allow("poll", "ppoll", "select", "pselect6"),
		allowValues("ioctl", 1, unix.TCGETS, unix.TCGETS2, unix.TIOCGWINSZ), // isatty
		allow("open", "creat", "stat", "lstat", "newfstatat", "statx", "access", "faccessat", "faccessat2"),
		allow("readlink", "readlinkat", "getdents64", "getcwd", "chdir", "fchdir", "umask"),
		allow("mkdir", "mkdirat", "rmdir", "unlink", "unlinkat", "rename", "renameat", "renameat2"),
		allow("truncate", "ftruncate", "fsync", "fdatasync"),
		allow("getpid", "getppid", "gettid", "getuid", "geteuid", "getgid", "getegid", "getresuid", "getresgid"),
		allow("getgroups", "uname", "getrusage", "times"),
		allow("time", "gettimeofday", "clock_getres", "nanosleep", "clock_nanosleep",
			"alarm", "setitimer", "getitimer"),
		allow("rt_sigreturn", "rt_sigpending", "rt_sigsuspend", "rt_sigtimedwait", "sigaltstack", "pause"),
		allow("restart_syscall"),
		allow("kill", "tkill", "tgkill"), // abort and raise; the PID namespace bounds them
	)
}
