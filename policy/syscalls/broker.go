package syscalls

import (
	"slices"

	"golang.org/x/sys/unix"
)

// broker serves sockets that are already open. It cannot make one, open a file or start a program.
func broker() Filter {
	return Filter{Name: "Broker", File: "brokerbpf/broker", Rules: slices.Concat(
		goRuntime(),
		noFiles(),
		allow("accept4", "getsockname"),
		allowIf("getsockopt", is(1, unix.SOL_SOCKET), is(2, unix.SO_PEERCRED)),

		// Each approver's channel arrives as a descriptor, which net.FileConn copies and inspects.
		allow("recvmsg", "getpeername", "shutdown"),
		allowValues("fcntl", 1, unix.F_GETFL, unix.F_DUPFD_CLOEXEC),
		allowIf("fcntl", is(1, unix.F_SETFL), is(2, unix.O_RDWR|unix.O_NONBLOCK)),
		allowIf("getsockopt", is(1, unix.SOL_SOCKET), is(2, unix.SO_TYPE)),
	)}
}
