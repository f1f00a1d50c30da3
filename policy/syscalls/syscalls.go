// Package syscalls lists, as data, the system calls that each confined program may make. Any other call ends it.
//
// No shipped binary links these tables. They are compiled ahead of time into internal/bpf; after a change, run
//
//	go generate ./internal/bpf
package syscalls

import (
	"slices"

	"golang.org/x/sys/unix"
)

// Filter is the whole policy of one program.
type Filter struct {
	Name  string // of the variable in internal/bpf
	File  string // the stem of the generated files
	Rules []Rule
}

// Rule allows one call when all its conditions hold. Several rules for one call are alternatives.
// A call that an architecture lacks, such as open on arm64, is left out of that architecture's filter.
type Rule struct {
	Call  string
	When  []Condition // at most one for each argument
	Errno unix.Errno  // if set, the call fails with this instead of running
}

// Condition holds when argument number Arg, masked, equals Value. Values must be the same on every architecture.
type Condition struct {
	Arg   uint
	Mask  uint64
	Value uint64
}

// OwnPID stands for the confined process's id, which is filled in when the filter is loaded.
const OwnPID = 0x7e57_1d00

// All returns every filter that is compiled.
func All() []Filter {
	return []Filter{
		broker(), router(), descriptors(), files(), git(), keepModes(), jailWhitelist(), jailStatic(), jailDynamic(),
	}
}

func allow(calls ...string) []Rule {
	rules := make([]Rule, len(calls))
	for i, call := range calls {
		rules[i] = Rule{Call: call}
	}
	return rules
}

func allowIf(call string, when ...Condition) []Rule { return []Rule{{Call: call, When: when}} }

// allowValues allows call when its argument arg is one of values.
func allowValues(call string, arg uint, values ...uint64) []Rule {
	var rules []Rule
	for _, value := range values {
		rules = append(rules, allowIf(call, is(arg, value))...)
	}
	return rules
}

// refuse makes calls fail, for callers that try them and cope.
func refuse(errno unix.Errno, calls ...string) []Rule {
	rules := allow(calls...)
	for i := range rules {
		rules[i].Errno = errno
	}
	return rules
}

// is compares an argument of C type int. The kernel ignores the upper half of its register, so the filter does too.
func is(arg uint, value uint64) Condition { return Condition{arg, 0xffff_ffff, value} }

func masked(arg uint, mask, value uint64) Condition { return Condition{arg, mask, value} }

// goRuntime is what a running Go program without cgo needs, given the go:debug settings that internal/confine names.
func goRuntime() []Rule {
	const thread = unix.CLONE_VM | unix.CLONE_FS | unix.CLONE_FILES | unix.CLONE_SIGHAND | unix.CLONE_SYSVSEM |
		unix.CLONE_THREAD
	return slices.Concat(
		allow("read", "write", "close", "exit", "exit_group"),
		allow("futex", "nanosleep", "sched_yield", "gettid", "getpid"),
		allow("restart_syscall"), // after SIGSTOP and SIGCONT
		allow("rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigaltstack"),
		allow("epoll_ctl", "epoll_pwait"),
		allow("munmap", "madvise", "getrandom", "clock_gettime"),
		allowIf("mmap", masked(2, unix.PROT_EXEC, 0)),
		allowIf("clone", masked(0, 0xffff_ffff&^unix.CLONE_SETTLS, thread)),
		allowIf("tgkill", is(0, OwnPID)), // preemption
	)
}

// noFiles is for a Go program that opens none. Package time still looks for the local zone.
func noFiles() []Rule { return refuse(unix.EACCES, "openat") }
