package syscalls

import (
	"slices"

	"golang.org/x/sys/unix"
)

// router relays TCP and DNS. It cannot open a file, a netlink or packet socket, or start a program.
func router() Filter {
	const kind = 0xf // the rest of socket's type argument is flags
	return Filter{Name: "Router", File: "router", Rules: slices.Concat(
		goRuntime(),
		allowIf("socket", is(0, unix.AF_INET), masked(1, kind, unix.SOCK_STREAM)),
		allowIf("socket", is(0, unix.AF_INET), masked(1, kind, unix.SOCK_DGRAM)),
		allowIf("socket", is(0, unix.AF_INET6), masked(1, kind, unix.SOCK_STREAM)),
		allowIf("socket", is(0, unix.AF_INET6), masked(1, kind, unix.SOCK_DGRAM)),
		allow("connect", "accept4", "shutdown", "getsockname", "getpeername", "getsockopt", "setsockopt"),
		allow("bind"), // package net probes for IPv6 on first use
		allow("recvfrom", "sendto", "recvmsg", "sendmsg", "writev"),
		allow("splice", "pipe2"), // io.Copy between TCP connections
		allowValues("fcntl", 1, unix.F_GETFL, unix.F_SETPIPE_SZ),
	)}
}
