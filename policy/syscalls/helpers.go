package syscalls

import (
	"slices"

	"golang.org/x/sys/unix"
)

// descriptors is for a parser that works on what it was handed. It cannot open a file, make a socket or start a
// program.
func descriptors() Filter {
	return Filter{Name: "Descriptors", File: "helperbpf/helpers", Rules: slices.Concat(
		goRuntime(), noFiles(), openDescriptors(),
	)}
}

// files is for a program that also works in the directories that Landlock leaves it. Landlock does not judge a change
// of mode, owner or time, so those pass only by descriptor.
func files() Filter {
	return Filter{Name: "Files", File: "helperbpf/helpers", Rules: slices.Concat(
		goRuntime(),
		openDescriptors(),
		allow("openat", "openat2", "newfstatat", "statx", "fstatfs", "getdents64", "readlinkat"),
		allow("mkdirat", "symlinkat", "linkat", "unlinkat", "renameat", "renameat2"),
		allow("fchmod", "fchown", "fgetxattr", "flistxattr", "fsetxattr", "fremovexattr", "syncfs"),
		allowIf("utimensat", masked(1, ^uint64(0), 0)),
		refuse(unix.ENOSYS, "copy_file_range", "splice", "sendfile"), // io.Copy then reads and writes
		refuse(unix.EPERM, "fchmodat", "fchownat"),
	)}
}

// openDescriptors is what packages os and net do with files and sockets that are open, or arrive in a message.
func openDescriptors() []Rule {
	return slices.Concat(
		allow("fstat", "lseek", "pread64", "pwrite64", "writev", "ftruncate", "fsync"),
		allow("recvmsg", "sendmsg", "getsockname", "getpeername", "shutdown"),
		allowValues("fcntl", 1, unix.F_GETFL, unix.F_SETFL, unix.F_SETFD, unix.F_DUPFD_CLOEXEC),
		allowIf("getsockopt", is(1, unix.SOL_SOCKET), is(2, unix.SO_TYPE)),
	)
}
