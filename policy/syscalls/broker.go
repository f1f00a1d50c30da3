package syscalls

import (
	"slices"

	"golang.org/x/sys/unix"
)

// broker serves sockets that are already open. It cannot make one, open a file or start a program.
func broker() Filter {
	return Filter{Name: "Broker", File: "broker", Rules: slices.Concat(
		goRuntime(),
		allow("accept4", "getsockname"),
		allow("recvmsg"), // each approver's channel arrives as a descriptor
		allowIf("getsockopt", is(1, unix.SOL_SOCKET), is(2, unix.SO_PEERCRED)),
		allowValues("fcntl", 1, unix.F_GETFL), // os.NewFile
	)}
}
