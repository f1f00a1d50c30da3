package syscalls

import (
	"slices"

	"golang.org/x/sys/unix"
)

// router serves listeners that are already open, and dials TCP. It cannot listen anew, open a file or any other kind
// of socket, or start a program.
func router() Filter {
	const kind = 0xf // the rest of socket's type argument is flags
	return Filter{Name: "Router", File: "routerbpf/router", Rules: slices.Concat(
		goRuntime(),
		noFiles(),
		allowIf("socket", is(0, unix.AF_INET), masked(1, kind, unix.SOCK_STREAM), is(2, 0)),
		allowIf("socket", is(0, unix.AF_INET6), masked(1, kind, unix.SOCK_STREAM), is(2, 0)),
		allow("connect", "accept4", "shutdown", "getsockname", "getpeername"),
		allowIf("getsockopt", is(1, unix.SOL_SOCKET), is(2, unix.SO_ERROR)),
		allowIf("getsockopt", is(1, unix.SOL_SOCKET), is(2, unix.SO_TYPE)), // net.FileConn
		allowIf("getsockopt", is(1, unix.SOL_IP), is(2, unix.SO_ORIGINAL_DST)),
		allowIf("setsockopt", is(1, unix.SOL_SOCKET), is(2, unix.SO_LINGER)),
		allowIf("setsockopt", is(1, unix.SOL_TCP), is(2, unix.TCP_NODELAY)),
		allowIf("setsockopt", is(1, unix.SOL_IPV6), is(2, unix.IPV6_V6ONLY)),
		allow("recvfrom", "sendto"), // DNS over UDP
		allow("recvmsg"),            // the approver's channel and each tunnel arrive as descriptors
		allow("splice", "pipe2"),
		allowValues("fcntl", 1, unix.F_GETFL, unix.F_SETFL, unix.F_DUPFD_CLOEXEC, unix.F_SETPIPE_SZ),
	)}
}
