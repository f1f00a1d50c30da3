package main

import (
	"fmt"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/bpf/jailbpf"
	"lazaret/internal/fail"
	"lazaret/policy/verdict"
)

// outcome is how a run ended.
type outcome struct {
	status       int   // the jail's own exit status
	err          error // what to tell the user
	observations []verdict.Observation
	call         string // the forbidden call, if it is known
}

func (o *outcome) observe(kind verdict.Kind, detail string) {
	o.observations = append(o.observations, verdict.Observe(kind, detail))
}

func (o *outcome) killed(kind verdict.Kind, detail, hint string) {
	o.observe(kind, detail)
	o.status, o.err = exitKilled, fail.New(detail, hint)
}

// judge reads a finished run. A later finding is a better explanation than an earlier one.
func (r *run) judge(setup error) outcome {
	var o outcome
	if setup != nil {
		o.observe(verdict.NotStarted, setup.Error())
		o.status, o.err = statusOf(setup), setup
		return o
	}
	w, limits := r.warden, r.options.limits
	o.status = w.status.ExitStatus()
	switch {
	case w.status.Signaled():
		o.killed(verdict.Signal, "the program was killed by "+signalName(w.status.Signal()), "")
	case o.status == 0:
		o.observe(verdict.ExitZero, "the program exited with status 0")
	default:
		o.observe(verdict.ExitNonZero, "the program exited with status "+strconv.Itoa(o.status))
	}
	switch signal := w.status.Signal(); {
	case w.violated() || signal == unix.SIGSYS && w.guest.filtered.succeeded():
		what := "a system call"
		if w.received.succeeded() {
			o.call = w.violation.name()
			what = "the system call " + o.call + ","
		}
		o.killed(verdict.SeccompKill,
			fmt.Sprintf("seccomp killed the program for %s which %s does not allow", what, r.options.profile.name),
			r.options.profile.wider())
	case signal == unix.SIGKILL && w.polled.result == 0:
		o.killed(verdict.Timeout, fmt.Sprintf("the program timed out after %v", time.Duration(limits.TimeoutNS)),
			"raise --timeout")
	case signal == unix.SIGKILL && uint64(w.cpu.Sec) >= limits.CPUSeconds:
		o.killed(verdict.LimitHit, fmt.Sprintf("the program reached its CPU limit of %ds", limits.CPUSeconds),
			"raise --max-cpu")
	}
	if interrupt := unix.Signal(r.interrupt.Load()); interrupt != 0 && w.status.Signal() == unix.SIGKILL {
		o.killed(verdict.Interrupted, "the jail got "+signalName(interrupt)+" and ended the program", "")
		o.status = 128 + int(interrupt)
	}
	return o
}

func (p *profile) wider() string {
	switch p.program {
	case &jailbpf.JailWhitelist:
		return "a program with a C library needs --seccomp-profile=static-v1"
	case &jailbpf.JailStatic:
		return "for shared libraries, threads, child processes or Go, use --seccomp-profile=dynamic-v1"
	}
	return "no profile allows more; run it without seccomp, or under lazaret-launch"
}

func (n notification) name() string {
	native := uint32(unix.AUDIT_ARCH_X86_64)
	if runtime.GOARCH == "arm64" {
		native = unix.AUDIT_ARCH_AARCH64
	}
	switch number := int(n.number); {
	case n.arch != native:
		return fmt.Sprintf("number %d of another architecture (%#x)", number, n.arch)
	case number >= 0 && number < len(jailbpf.Names) && jailbpf.Names[number] != "":
		return jailbpf.Names[number]
	default:
		return "number " + strconv.Itoa(number)
	}
}

func signalName(signal unix.Signal) string {
	if name := unix.SignalName(signal); name != "" {
		return name
	}
	return "signal " + strconv.Itoa(int(signal))
}
