// The Go runtime need not look at cgroups for a program that only waits.
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0

// Command lazaret-jail runs one native program under namespaces, limits and seccomp, with no container runtime, and
// keeps a record of the run.
//
// It trusts its command line, its caller and the kernel. It distrusts the program and the files in the root, of which
// it reads one, to hash it. From a running guest it learns only what the kernel reports: the exit status, the resource
// use and the number of a forbidden call.
//
// It holds its caller's privileges, and must never be installed setuid. Its loss would cost those privileges, which
// are root's when root runs it.
//
// Read layers.go for what is done to the guest, and warden.go for how it is started and ended.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/version"
	"lazaret/policy/verdict"
)

const name = "lazaret-jail"

// The jail's own exit statuses. The record tells them from a program's.
const (
	exitKilled       = 1
	exitUsage        = fail.ExitUsage
	exitMismatch     = 3
	exitSetup        = 101
	exitSeccomp      = 102
	exitExec         = 103
	exitPivot        = 104
	exitCapabilities = 105
	exitNamespaces   = fail.ExitLazaret
)

type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

func statusOf(err error) int {
	if e, ok := errors.AsType[statusError](err); ok {
		return e.status
	}
	return fail.ExitLazaret
}

func main() {
	status, err := command(os.Args[1:])
	if err != nil {
		fail.Print(os.Stderr, name, err)
		status = statusOf(err)
	}
	os.Exit(status)
}

func command(args []string) (int, error) {
	o, err := parseOptions(args)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Print(usage)
		return 0, nil
	}
	if err != nil {
		return 0, statusError{fail.Hint(err, "see: "+name+" --help"), exitUsage}
	}
	if o.selfHash != nil {
		if err := checkSelf(*o.selfHash); err != nil {
			return 0, err
		}
	}
	switch {
	case o.version:
		fmt.Println(name, version.Long())
		return 0, nil
	case o.verify != "":
		return 0, verify(o.verify)
	}
	r, err := prepare(o)
	if err != nil {
		return 0, err
	}
	return r.execute()
}

// run is one program's stay in the jail.
type run struct {
	options     *options
	root        rootDir
	path        string // of the program, inside the root
	fingerprint string
	warden      *warden
	recorder    *recorder // nil with --quiet

	start     time.Time
	duration  time.Duration
	interrupt atomic.Int32 // the signal that the jail got
}

func prepare(o *options) (*run, error) {
	channels, err := openChannels() // first, to get the lowest numbers
	if err != nil {
		return nil, err
	}
	if err := checkStandardStreams(); err != nil {
		return nil, err
	}
	r := &run{options: o}
	if r.root, err = openRoot(o.root); err != nil {
		return nil, err
	}
	o.root = r.root.path
	o.limits.lowerToOwn()
	r.path = r.root.find(o.argv[0], o.env)
	r.warden = newWarden(o, newGuest(o, r.path, channels), channels)
	if o.quiet {
		return r, nil
	}
	if r.fingerprint, err = r.root.fingerprint(r.path); err != nil {
		reading := stage{goal: "fingerprint " + r.path, status: exitExec, hint: "make it readable, or use --quiet"}
		return nil, reading.fail(err)
	}
	r.recorder, err = openRecorder(o)
	return r, err
}

// checkStandardStreams refuses a directory, from which openat would lead out of the root.
func checkStandardStreams() error {
	for fd, stream := range [...]string{"input", "output", "error"} {
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			return statusError{fail.New("standard "+stream+" is a directory, which would lead out of the root",
				"redirect it to a file or a pipe"), exitSetup}
		}
	}
	return nil
}

func (r *run) execute() (int, error) {
	if r.recorder != nil {
		r.outliveSignals()
	}
	r.start = time.Now()
	err := r.warden.run()
	r.duration = time.Since(r.start)
	if errno := r.warden.guest.exec.errno(); errno != 0 {
		err = fail.Hint(err, r.root.execHint(r.path, errno))
	} else if err == nil && !r.warden.channels.wasReady() {
		err = statusError{fail.New("the guest was killed before it was ready", kernelHint), exitSetup}
	}
	o := r.judge(err)
	if r.recorder != nil {
		if after, _ := r.root.fingerprint(r.path); after != r.fingerprint {
			o.observe(verdict.BinaryChanged, "the program's file changed during the run")
		}
		// Before any message: a closed standard error would end the jail.
		err = r.recorder.write(r.record(o))
	} else {
		err = nil
	}
	r.report(o)
	return o.status, err
}

// outliveSignals lets an interrupted run be recorded. Without it the jail just dies, and the guest with it.
func (r *run) outliveSignals() {
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP} {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	go func() {
		got, _ := (<-signals).(unix.Signal)
		signal.Stop(signals)
		r.interrupt.Store(int32(got))
		r.warden.channels.interrupt()
	}()
}

func (r *run) report(o outcome) {
	if r.options.verbose {
		for _, line := range r.warden.trace() {
			fail.Say(os.Stderr, name, "warden: "+line)
		}
		for _, line := range r.warden.guest.trace() {
			fail.Say(os.Stderr, name, "guest: "+line)
		}
		for _, seen := range o.observations {
			fail.Say(os.Stderr, name, fmt.Sprintf("%s (weight %d for %s)", seen.Detail, seen.Weight, seen.Verdict))
		}
		fail.Say(os.Stderr, name, fmt.Sprintf("verdict %s after %v", verdict.Decide(o.observations), r.duration))
	}
	if o.err != nil {
		fail.Print(os.Stderr, name, o.err)
	}
}
